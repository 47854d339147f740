"""Updates the tracked incidents from the current symptoms, and returns notifications. It reads no clock or file."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stallscope_correlator.common.records.incidents import Notification, Phase
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.assignment import assign
from stallscope_correlator.incidents.grouping import connected, group_by, groups
from stallscope_correlator.incidents.matching import match_symptoms
from stallscope_correlator.incidents.notifications import SEVERITIES, highest_firing, notified
from stallscope_correlator.incidents.symptom import LONGEST_LAG_S, Symptom
from stallscope_correlator.incidents.tracked_incident import Observation, TrackedIncident, holding_open
from stallscope_correlator.incidents.verdict import affected_jobs, verdict


def step(
    incidents: Sequence[TrackedIncident], observation: Observation, settings: AlertSettings, now: int
) -> tuple[list[TrackedIncident], list[Notification]]:
    matched, unassigned = match_symptoms(incidents, observation, withdraw_at=now + settings.recovery_s)
    still_open = assign([tracked for tracked in matched if tracked.is_open], unassigned, settings, now)
    evaluated = _merged([_with_verdict(tracked, observation, settings, now) for tracked in still_open], settings, now)
    after, notifications = [tracked for tracked in matched if not tracked.is_open], list[Notification]()
    for tracked in evaluated:
        updated, sent = notified(_with_jobs(tracked), observation, settings, now)
        after.append(updated)
        notifications += sent
    return after, notifications


def _with_verdict(
    tracked: TrackedIncident, observation: Observation, settings: AlertSettings, now: int
) -> TrackedIncident:
    incident = tracked.incident
    if tracked.symptoms:
        found = verdict(tracked.symptoms, settings)
        found["severity"] = max(incident.severity, found["severity"], key=SEVERITIES.index)
        if remaining_risks := tracked.remaining_risks(settings.recovery_s, now):
            found["severity"] = verdict(remaining_risks, settings)["severity"]
        incident = replace(incident, **found)
    phase = "closed" if incident.id in observation.closed else _phase(holding_open(tracked.symptoms), settings, now)
    is_open = phase in ("ongoing", "recovering", "unseen")
    return replace(tracked, incident=replace(incident, phase=phase, end_time=None if is_open else now))


def _phase(symptoms: Sequence[Symptom], settings: AlertSettings, now: int) -> Phase:
    if pending := [each for each in symptoms if not each.is_over(now)]:
        if any(each.goes_on(now) for each in pending):
            return "ongoing"
        is_due = max(each.end for each in pending) + settings.recovery_s + LONGEST_LAG_S < now
        return "unseen" if is_due or any(each.ongoing for each in pending) else "recovering"
    recoveries = {each.recovery.phase for each in symptoms if each.recovery}
    best_first: tuple[Phase, ...] = "recovered", "jobs_ended", "withdrawn"
    return next((phase for phase in best_first if phase in recoveries), "unseen")


def _merged(incidents: Sequence[TrackedIncident], settings: AlertSettings, now: int) -> Iterator[TrackedIncident]:
    """Incidents that now share a cause merge into the one with the most severe alert, or else the oldest."""
    active = [
        tracked for tracked in incidents if tracked.is_open and not tracked.remaining_risks(settings.recovery_s, now)
    ]
    for same in connected(incidents, _links(active) if len(active) > 1 else ()):
        kept, *others = sorted(same, key=lambda tracked: (-highest_firing(tracked), tracked.incident.detected_time))
        for other in others:
            kept = _with_verdict(
                replace(kept, symptoms=kept.symptoms + other.symptoms), Observation(0, []), settings, now
            )
            ended = replace(other.incident, phase="merged", merged_into=kept.incident.id, end_time=now)
            yield replace(other, incident=replace(ended, lost_gpu_seconds=0), symptoms=[])
        yield kept


def _links(incidents: Sequence[TrackedIncident]) -> Iterator[list[TrackedIncident]]:
    incident_of = {id(each): tracked for tracked in incidents for each in tracked.symptoms}
    for group in groups([each for tracked in incidents for each in tracked.symptoms]):
        yield [incident_of[id(each)] for each in group]
    named = (tracked for tracked in incidents if tracked.incident.part and tracked.incident.owner != "user")
    yield from group_by(
        named, lambda tracked: (tracked.incident.cause, tracked.incident.part_kind, tracked.incident.part)
    )


def _with_jobs(tracked: TrackedIncident) -> TrackedIncident:
    """A record cannot be removed, so a job that has left is kept with no GPUs."""
    if not tracked.symptoms and tracked.incident.phase != "merged":
        return replace(tracked, jobs=[replace(each, end_time=tracked.incident.end_time) for each in tracked.jobs])
    left = [replace(each, gpus=0, lost_gpu_seconds=0, end_time=tracked.incident.end_time) for each in tracked.jobs]
    jobs = {
        (each.cluster, each.job, each.attempt): each
        for each in left + affected_jobs(tracked.incident, tracked.symptoms)
    }
    return replace(tracked, jobs=list(jobs.values()))
