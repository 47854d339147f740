"""Moves incident tracking back to the present, after the clock was ahead or has been set back."""

from msgspec.structs import replace

from stallscope_collector.clock import DAY
from stallscope_correlator.common.records.incidents import Notification
from stallscope_correlator.incidents.state import IncidentState
from stallscope_correlator.incidents.symptom import Symptom
from stallscope_correlator.incidents.tracked_incident import TrackedIncident, latest
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot


def rewound(before: IncidentState, snapshot: Snapshot, now: int) -> IncidentState:
    """Incidents that were detected after `now` are withdrawn. Trouble that goes on opens a new one."""
    earlier = [_as_of(each, now) for each in before.incidents if each.incident.detected_time <= now]
    ahead = [each for each in before.incidents if each.incident.detected_time > now and each.is_open]
    return replace(
        before,
        until=now - 1,
        incidents=earlier,
        unpublished=before.unpublished + [_withdrawn(each, before.until) for each in ahead],
        unsent=before.unsent + _resolutions(before, snapshot, now),
        listened_from=before.listened_from and min(before.listened_from, now),
    )


def _as_of(tracked: TrackedIncident, now: int) -> TrackedIncident:
    return replace(
        tracked,
        symptoms=[_symptom_as_of(each, now) for each in tracked.symptoms if each.start < now],
        firing=[each for each in tracked.firing if (each.start_time or 0) <= now],
    )


def _symptom_as_of(symptom: Symptom, now: int) -> Symptom:
    is_recovered_ahead = symptom.recovery is not None and symptom.recovery.time > now
    return (replace(symptom, recovery=None) if is_recovered_ahead else symptom).as_of(now)


def _withdrawn(tracked: TrackedIncident, time: int) -> TrackedIncident:
    incident = replace(tracked.incident, phase="withdrawn", end_time=time)
    return replace(tracked, incident=incident, jobs=[replace(each, end_time=time) for each in tracked.jobs])


def _resolutions(before: IncidentState, snapshot: Snapshot, now: int) -> list[Notification]:
    """Also for alerts that were resolved with a time in the future, which Alertmanager takes to be firing until then.

    They are dated a second back, so that they come before an alert that fires again now.
    """
    recent = records.active(snapshot, Notification, max(now, before.until - DAY), live=True)
    firing = [each for tracked in before.incidents for each in tracked.firing if (each.start_time or 0) > now]
    return [replace(each, status="resolved", start_time=now - 1, end_time=now - 1) for each in latest(recent + firing)]
