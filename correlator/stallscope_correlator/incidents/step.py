"""One step: the cases so far and what is seen now give the next cases, and notifications. It reads no clock or file."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stallscope_correlator.common.records.incidents import Notification, Phase
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.assignment import joined
from stallscope_correlator.incidents.grouping import by, connected, groups
from stallscope_correlator.incidents.matching import follow
from stallscope_correlator.incidents.notifications import SEVERITIES, loudest, notified
from stallscope_correlator.incidents.symptom import LONGEST_LAG_S, Symptom
from stallscope_correlator.incidents.tracked_incident import Observation, TrackedIncident, deciding
from stallscope_correlator.incidents.verdict import verdict, victims


def step(
    cases: Sequence[TrackedIncident], sight: Observation, settings: AlertSettings, now: int
) -> tuple[list[TrackedIncident], list[Notification]]:
    followed, unclaimed = follow(cases, sight, withdraw_at=now + settings.recovery_s)
    going_on = joined([case for case in followed if case.is_open], unclaimed, settings, now)
    judged = _merged([_judged(case, sight, settings, now) for case in going_on], settings, now)
    after, notifications = [case for case in followed if not case.is_open], list[Notification]()
    for case in judged:
        told, sent = notified(_with_jobs(case), sight, settings, now)
        after.append(told)
        notifications += sent
    return after, notifications


def _judged(case: TrackedIncident, sight: Observation, settings: AlertSettings, now: int) -> TrackedIncident:
    incident = case.incident
    if case.symptoms:
        found = verdict(case.symptoms, settings.critical_gpus)
        found["severity"] = max(incident.severity, found["severity"], key=SEVERITIES.index)
        if remains := case.remains(settings.recovery_s, now):
            found["severity"] = verdict(remains, settings.critical_gpus)["severity"]
        incident = replace(incident, **found)
    phase = "closed" if incident.id in sight.closed else _phase(deciding(case.symptoms), settings, now)
    is_open = phase in ("ongoing", "recovering", "unseen")
    return replace(case, incident=replace(incident, phase=phase, end_time=None if is_open else now))


def _phase(symptoms: Sequence[Symptom], settings: AlertSettings, now: int) -> Phase:
    if awaited := [each for each in symptoms if not each.is_over(now)]:
        if any(each.goes_on(now) for each in awaited):
            return "ongoing"
        is_due = max(each.end for each in awaited) + settings.recovery_s + LONGEST_LAG_S < now
        return "unseen" if is_due or any(each.ongoing for each in awaited) else "recovering"
    reliefs = {each.relief.phase for each in symptoms if each.relief}
    best_first: tuple[Phase, ...] = "recovered", "jobs_ended", "withdrawn"
    return next((phase for phase in best_first if phase in reliefs), "unseen")


def _merged(cases: Sequence[TrackedIncident], settings: AlertSettings, now: int) -> Iterator[TrackedIncident]:
    """Cases that have come to share a cause go on as the one that has paged loudest, or else first."""
    active = [case for case in cases if case.is_open and not case.remains(settings.recovery_s, now)]
    for same in connected(cases, _links(active) if len(active) > 1 else ()):
        kept, *others = sorted(same, key=lambda case: (-loudest(case), case.incident.detected_time))
        for other in others:
            kept = _judged(replace(kept, symptoms=kept.symptoms + other.symptoms), Observation(0, []), settings, now)
            ended = replace(other.incident, phase="merged", merged_into=kept.incident.id, end_time=now)
            yield replace(other, incident=replace(ended, lost_gpu_seconds=0), symptoms=[])
        yield kept


def _links(cases: Sequence[TrackedIncident]) -> Iterator[list[TrackedIncident]]:
    home = {id(each): case for case in cases for each in case.symptoms}
    for group in groups([each for case in cases for each in case.symptoms]):
        yield [home[id(each)] for each in group]
    named = (case for case in cases if case.incident.part and case.incident.owner != "user")
    yield from by(named, lambda case: (case.incident.cause, case.incident.part_kind, case.incident.part))


def _with_jobs(case: TrackedIncident) -> TrackedIncident:
    """A record cannot be removed, so a job that has left is kept with no GPUs."""
    if not case.symptoms and case.incident.phase != "merged":
        return replace(case, jobs=[replace(each, end_time=case.incident.end_time) for each in case.jobs])
    left = [replace(each, gpus=0, lost_gpu_seconds=0, end_time=case.incident.end_time) for each in case.jobs]
    jobs = {(each.cluster, each.job, each.attempt): each for each in left + victims(case.incident, case.symptoms)}
    return replace(case, jobs=list(jobs.values()))
