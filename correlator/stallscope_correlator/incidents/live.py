"""Tracks incidents in a running correlator: one step after each cycle."""

from msgspec.structs import replace

from stallscope_collector.clock import STEP_S
from stallscope_correlator.common.records.incidents import Incident, Notification
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents import state
from stallscope_correlator.incidents.clock_rewind import rewound
from stallscope_correlator.incidents.observation import observe
from stallscope_correlator.incidents.silent_nodes import ListeningPeriod, silences
from stallscope_correlator.incidents.step import step
from stallscope_correlator.incidents.symptom import Symptom
from stallscope_correlator.incidents.tracked_incident import WINDOW_S, TrackedIncident
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.writer import Change

REFRESH_S = 30
"""How often an incident is stored when only its figures have moved."""


class IncidentTracker:
    def __init__(self, snapshot: Snapshot, settings: AlertSettings, now: int) -> None:
        self._settings = settings
        self.state = state.read(snapshot)
        self._listening = ListeningPeriod(self.state.listened_from or now, now)
        self._saved_at = 0
        self._observed: list[Symptom] = []
        self._last_seen = snapshot.manifest

    def advance(self, change: Change, now: int) -> None:
        """Call `published` once the change is made. Until then, its records are offered again, also after a crash."""
        if self.state.until > now + STEP_S:
            self.state, self._saved_at = rewound(self.state, change.snapshot(), now), 0
            self._listening = ListeningPeriod(min(self._listening.first, now), now)
        before, now = self.state, max(now, self.state.until)
        if now == before.until and change.manifest == self._last_seen and not (before.unpublished or before.unsent):
            return
        incidents, sent = self._step(change.snapshot(), now)
        is_due = now >= self._saved_at + REFRESH_S
        known = {_significant_fields(tracked) for tracked in before.incidents}
        changed = [
            tracked
            for tracked in incidents
            if _significant_fields(tracked) not in known or (is_due and tracked.is_open)
        ]
        after = state.IncidentState(
            now, incidents, before.unpublished + changed, before.unsent + sent, self._listening.first
        )
        if is_due or changed or sent:
            state.write(change.folder, after)
            self._saved_at = now if is_due else self._saved_at
        self.state = after
        state.publish(change, after.unpublished, after.unsent)
        self._last_seen = change.manifest

    def restart_listening(self, now: int) -> None:
        """Call it after the correlator took in nothing for a while, so that no node is called silent for that time."""
        self._listening = self._listening._replace(since=now)

    def published(self) -> list[Notification]:
        """Returns the notifications that are new."""
        sent, self.state = self.state.unsent, replace(self.state, unpublished=[], unsent=[])
        return sent

    def _step(self, snapshot: Snapshot, now: int) -> tuple[list[TrackedIncident], list[Notification]]:
        incidents, since = self.state.incidents, (self.state.until or now) - WINDOW_S
        known = [each for tracked in incidents for each in tracked.symptoms if each.source == "silence"]
        silent = silences(snapshot, known, self._listening, self._settings, now)
        observation = observe(snapshot, incidents, self._settings, since, now, silent, self._observed)
        self._observed = observation.symptoms
        closed = [each.id for each in records.active(snapshot, Incident, since, phase="closed")] if incidents else []
        return step(incidents, observation._replace(closed=closed), self._settings, now)


def _significant_fields(tracked: TrackedIncident) -> object:
    each = tracked.incident
    return each.id, each.phase, each.severity, each.cause, each.part, each.held, each.jobs, len(tracked.firing)
