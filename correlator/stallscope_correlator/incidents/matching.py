"""Recognises each case's symptoms again. Analysis rewrites stalls, so they have no key: they move, split and vanish."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stallscope_correlator.incidents.symptom import LONGEST_LAG_S, Recovery, Symptom
from stallscope_correlator.incidents.tracked_incident import Observation, TrackedIncident

SLACK_S = 5


def follow(
    cases: Sequence[TrackedIncident], sight: Observation, withdraw_at: int
) -> tuple[list[TrackedIncident], list[Symptom]]:
    """The cases with their symptoms as they now stand, and the symptoms that belong to none."""
    successors: dict[int, Symptom] = {}
    unclaimed = {id(each): each for each in sight.symptoms}
    for _, old, new in sorted(_likenesses(cases, sight.symptoms), key=lambda pair: pair[0]):
        if id(old) not in successors and id(new) in unclaimed:
            successors[id(old)] = unclaimed.pop(id(new))

    followed = []
    for case in cases:
        seen = [successors[id(each)] for each in case.symptoms if id(each) in successors]
        unseen = [each for each in case.symptoms if id(each) not in successors]
        if case.is_open:
            earlier = [_relieved(each, sight) for each in unseen if each.end < sight.since + LONGEST_LAG_S]
            symptoms = seen + _folded(earlier, sight.since) or [_withdrawn(each, withdraw_at) for each in unseen]
            followed.append(replace(case, symptoms=symptoms))
        elif seen:
            followed.append(replace(case, symptoms=seen))
    return followed, list(unclaimed.values())


def _likenesses(
    cases: Sequence[TrackedIncident], fresh: Sequence[Symptom]
) -> Iterator[tuple[tuple[int, ...], Symptom, Symptom]]:
    """Each old symptom and new one that may be the same, after how unlike they are."""
    about = defaultdict(list)
    for new in fresh:
        about[new.source, new.subject].append(new)
    for case in cases:
        for old in case.symptoms:
            for new in about[old.source, old.subject]:
                overlaps = new.start <= old.end + SLACK_S and old.start <= new.end + SLACK_S
                rivals = old.attempt and new.attempt and (old.cluster, old.attempt) != (new.cluster, new.attempt)
                outlasts = case.incident.phase != "closed" and new.end > (case.incident.end_time or new.end)
                if overlaps and not rivals and not outlasts:
                    yield (old.cause != new.cause, abs(old.start - new.start)), old, new


def _relieved(symptom: Symptom, sight: Observation) -> Symptom:
    return symptom if symptom.relief else replace(symptom, relief=sight.reliefs.get((symptom.subject, symptom.end)))


def _withdrawn(symptom: Symptom, time: int) -> Symptom:
    if symptom.relief and symptom.relief.phase == "withdrawn":
        return symptom
    return replace(symptom, ongoing=False, lost_gpu_s=0, relief=Recovery(time, "withdrawn"))


def _folded(symptoms: Sequence[Symptom], since: int) -> list[Symptom]:
    """One for all the settled relapses of a subject, so that a fault that comes and goes for weeks stays cheap."""
    kept: dict[object, Symptom] = {}
    for each in sorted(symptoms, key=lambda each: each.end):
        key = (each.subject, each.cluster, each.attempt, each.cause, each.part) if each.is_over(since) else id(each)
        if before := kept.get(key):
            each = replace(each, start=before.start, lost_gpu_s=before.lost_gpu_s + each.lost_gpu_s)
        kept[key] = each
    return list(kept.values())
