"""One step: the cases so far and what is seen now give the next cases, and notifications. It reads no clock or file."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from stallscope_correlator.incidents.case import Case, Sight, deciding
from stallscope_correlator.incidents.following import follow
from stallscope_correlator.incidents.grouping import groups, is_widespread
from stallscope_correlator.incidents.notifying import SEVERITIES, loudest, notified
from stallscope_correlator.incidents.symptom import LONGEST_LAG_S, Symptom
from stallscope_correlator.incidents.verdict import verdict, victims
from stallscope_correlator.records.incidents import Incident, Notification, Phase
from stallscope_correlator.settings.alerts import AlertSettings

SHORTEST_WARNING_S = 60
"""A warning that is the first sign of something worse waits for it, so that the two are one page."""


def step(
    cases: Sequence[Case], sight: Sight, settings: AlertSettings, now: int
) -> tuple[list[Case], list[Notification]]:
    followed, unclaimed = follow(cases, sight, withdraw_at=now + settings.recovery_s)
    going_on = _joined([case for case in followed if case.is_open], unclaimed, settings, now)
    judged = _merged([_judged(case, sight, settings, now) for case in going_on], settings, now)
    after, notifications = [case for case in followed if not case.is_open], list[Notification]()
    for case in judged:
        told, sent = notified(_with_jobs(case), sight, settings, now)
        after.append(told)
        notifications += sent
    return after, notifications


def _joined(cases: Sequence[Case], unclaimed: Sequence[Symptom], settings: AlertSettings, now: int) -> list[Case]:
    """A new symptom joins the case that shares its cause. Those that have none open one, once they are bad enough."""
    home = {id(each): case.incident.id for case in cases for each in case.symptoms}
    spent = {case.incident.id for case in cases if case.remains(settings.recovery_s, now)}
    joining, opened = defaultdict(list), []
    for group in groups([*(each for case in cases for each in case.symptoms), *unclaimed]) if unclaimed else ():
        new, known = ([each for each in group if (id(each) in home) == wanted] for wanted in (False, True))
        if _is_outage(new):  # It must not hide behind a risk whose alert has fired since the last one.
            known = [each for each in known if home[id(each)] not in spent]
        if known:
            by_part = {each.part: each for each in reversed(known)}
            for each in new:
                joining[home[id(by_part.get(each.part, known[0]))]].append(each)
        elif _is_bad_enough(new, settings, now):
            opened.append(_opened(new, settings, now))
    return [replace(case, symptoms=case.symptoms + joining[case.incident.id]) for case in cases] + opened


def _is_outage(symptoms: Sequence[Symptom]) -> bool:
    stalls = [each for each in symptoms if each.source == "stall"]
    return any(each.is_shared for each in stalls) or is_widespread(stalls)


def _is_bad_enough(symptoms: Sequence[Symptom], settings: AlertSettings, now: int) -> bool:
    stalled_s = Counter[tuple[str, str]]()
    for each in symptoms:
        if each.source == "silence" or each.critical or (each.risk and now - each.start >= SHORTEST_WARNING_S):
            return True
        if each.source == "stall" and each.loss >= settings.least_loss(each.cause):
            stalled_s[each.subject, each.cause] += each.end - each.start
    return any(seconds >= settings.shortest_s(cause) for (_, cause), seconds in stalled_s.items())


def _opened(symptoms: list[Symptom], settings: AlertSettings, now: int) -> Case:
    first = min(symptoms, key=lambda each: (each.start, each.subject, each.cause))
    digest = hashlib.sha256(repr((first.cluster, first.subject, first.cause, first.start, now)).encode()).hexdigest()
    name = f"{datetime.fromtimestamp(first.start, UTC):%y%m%d}-{digest[:6]}"
    found = verdict(symptoms, settings.critical_gpus)
    return Case(Incident(id=name, phase="ongoing", start_time=first.start, detected_time=now, **found), symptoms)


def _judged(case: Case, sight: Sight, settings: AlertSettings, now: int) -> Case:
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


def _merged(cases: Sequence[Case], settings: AlertSettings, now: int) -> Iterator[Case]:
    """Cases that have come to name the same part go on as the one that has paged loudest, or else first."""
    alike = defaultdict(list)
    for case in cases:
        incident = case.incident
        named = (
            case.is_open and incident.part and incident.owner != "user" and not case.remains(settings.recovery_s, now)
        )
        alike[(incident.cause, incident.part_kind, incident.part) if named else incident.id].append(case)
    for same in alike.values():
        kept, *others = sorted(same, key=lambda case: (-loudest(case), case.incident.detected_time))
        for other in others:
            kept = _judged(replace(kept, symptoms=kept.symptoms + other.symptoms), Sight(0, []), settings, now)
            ended = replace(other.incident, phase="merged", merged_into=kept.incident.id, end_time=now)
            yield replace(other, incident=replace(ended, lost_gpu_seconds=0), symptoms=[])
        yield kept


def _with_jobs(case: Case) -> Case:
    """A record cannot be removed, so a job that has left is kept with no GPUs."""
    if not case.symptoms and case.incident.phase != "merged":
        return replace(case, jobs=[replace(each, end_time=case.incident.end_time) for each in case.jobs])
    left = [replace(each, gpus=0, lost_gpu_seconds=0, end_time=case.incident.end_time) for each in case.jobs]
    jobs = {(each.cluster, each.job, each.attempt): each for each in left + victims(case.incident, case.symptoms)}
    return replace(case, jobs=list(jobs.values()))
