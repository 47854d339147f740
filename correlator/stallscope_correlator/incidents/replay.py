"""Works out the incidents and notifications that a running correlator would have made from stored results."""

from collections import deque
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stallscope_correlator.common.records.incidents import Notification
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.assignment import SHORTEST_WARNING_S
from stallscope_correlator.incidents.observation import observe
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.incidents.step import step
from stallscope_correlator.incidents.suppression import RISK_CLEARING_S
from stallscope_correlator.incidents.symptom import Symptom
from stallscope_correlator.incidents.tracked_incident import CYCLE_S, WINDOW_S, Observation, TrackedIncident
from stallscope_correlator.store.database import Snapshot

SPAN_S = 6 * 3600
COST_CHECKED_AT_S = tuple(65 * 2**doublings for doublings in range(14))
"""The ages of a stall at which a replay checks whether it has become costly."""


class IncidentReplay:
    def __init__(self, settings: AlertSettings, incidents: Sequence[TrackedIncident] = ()) -> None:
        self.incidents = list(incidents)
        self.last_known: dict[str, TrackedIncident] = {}
        """Every incident that was open at some time, by its id."""
        self.notifications: list[Notification] = []
        self._settings = settings

    def run(self, snapshot: Snapshot, since: int, until: int) -> None:
        busy = SqlReader(__package__, snapshot, since - WINDOW_S).rows("busy_spans", span_s=SPAN_S, window_s=WINDOW_S)
        spans = {row["span"] for row in busy}
        for span in range(max(since // SPAN_S, min(spans, default=0)), until // SPAN_S + 1) if spans else ():
            if span in spans or any(tracked.is_open for tracked in self.incidents):
                self._run_span(snapshot, max(since, span * SPAN_S), min((span + 1) * SPAN_S, until))

    def _run_span(self, snapshot: Snapshot, since: int, until: int) -> None:
        observation = observe(snapshot, self.incidents, self._settings, since - WINDOW_S, until)
        coming, current = deque(sorted(observation.symptoms, key=lambda each: each.known_from)), list[Symptom]()
        for now in sorted(
            {min(until, -(-time // CYCLE_S) * CYCLE_S) for time in self._moments(observation, until) if time > since}
        ):
            while coming and coming[0].known_from <= now:
                current.append(coming.popleft())
            current = [each for each in current if each.end >= now - WINDOW_S or not each.is_over(now - WINDOW_S)]
            then = observation._replace(since=now - WINDOW_S, symptoms=[each.as_of(now) for each in current])
            incidents, sent = step(self.incidents, then, self._settings, now)
            self.incidents = [_as_past(tracked, sent) for tracked in incidents] if sent else incidents
            self.last_known |= {tracked.incident.id: tracked for tracked in self.incidents}
            self.notifications += [replace(each, live=False) for each in sent]

    def _moments(self, observation: Observation, until: int) -> Iterator[int]:
        """The times at which a step can change anything."""
        for each in observation.symptoms:
            shortest_s = SHORTEST_WARNING_S if each.risk else self._settings.shortest_s(each.cause)
            opens = each.known_from, each.start + shortest_s, each.end
            yield from opens
            yield from (time + CYCLE_S for time in opens if each.is_shared)
            ages_s = COST_CHECKED_AT_S if each.source == "stall" and not each.chronic else ()
            yield from (each.start + age_s for age_s in ages_s if each.start + age_s < each.end)
            yield from [each.recovery.time] if each.recovery else []
        if any(each.risk for each in observation.symptoms):
            yield from (each.end + RISK_CLEARING_S for each in observation.symptoms)
        yield from (recovery.time for recovery in observation.recoveries.values())
        yield from (each.end + later_s for each in observation.suppressions.all for later_s in (1, RISK_CLEARING_S + 1))
        yield from (each.start for each in observation.suppressions.all if each.hold == "silenced")
        yield until


def _as_past(tracked: TrackedIncident, sent: Sequence[Notification]) -> TrackedIncident:
    """If a correlator takes it over, it must not resolve what was never sent."""
    return replace(tracked, firing=[replace(each, live=False) if each in sent else each for each in tracked.firing])
