"""Matches each incident's symptoms with the current ones: stalls by their id, and the rest by overlap in time.

The rest are risks, silences, and stalls whose id has changed because their job was renamed or their start has moved.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from stallscope_correlator.incidents.symptom import LONGEST_LAG_S, Recovery, Symptom
from stallscope_correlator.incidents.tracked_incident import Observation, TrackedIncident

SLACK_S = 5

Known = Sequence[tuple[TrackedIncident, Symptom]]
Pairs = list[tuple[TrackedIncident, Symptom, Symptom]]


def match_symptoms(
    incidents: Sequence[TrackedIncident], observation: Observation, withdraw_at: int
) -> tuple[list[TrackedIncident], list[Symptom]]:
    """The incidents with their symptoms updated, and the symptoms that belong to none."""
    successors: dict[int, Symptom] = {}
    unassigned = {id(each): each for each in observation.symptoms}
    for find_pairs in _with_the_same_id, _overlapping:
        left = [(tracked, old) for tracked in incidents for old in tracked.symptoms if id(old) not in successors]
        for tracked, old, new in find_pairs(left, unassigned.values()):
            if id(old) not in successors and id(new) in unassigned and _may_follow(tracked, old, new):
                successors[id(old)] = unassigned.pop(id(new))

    matched = []
    for tracked in incidents:
        seen = [successors[id(each)] for each in tracked.symptoms if id(each) in successors]
        unseen = [each for each in tracked.symptoms if id(each) not in successors]
        if tracked.is_open:
            earlier = [
                _with_recovery(each, observation) for each in unseen if each.end < observation.since + LONGEST_LAG_S
            ]
            symptoms = seen + _merge_relapses(earlier, observation.since) or [
                _withdrawn(each, withdraw_at) for each in unseen
            ]
            matched.append(replace(tracked, symptoms=symptoms))
        elif seen:
            matched.append(replace(tracked, symptoms=seen))
    return matched, list(unassigned.values())


def _with_the_same_id(known: Known, fresh: Iterable[Symptom]) -> Pairs:
    by_id = {each.id: each for each in fresh if each.id}
    return [(tracked, old, by_id[old.id]) for tracked, old in known if old.id in by_id]


def _overlapping(known: Known, fresh: Iterable[Symptom]) -> Pairs:
    """The most alike come first."""
    about = defaultdict(list)
    for new in fresh:
        about[new.source, new.subject].append(new)
    pairs = [
        (tracked, old, new)
        for tracked, old in known
        for new in about[old.source, old.subject]
        if new.start <= old.end + SLACK_S and old.start <= new.end + SLACK_S
        if not (old.attempt and new.attempt) or (old.cluster, old.attempt) == (new.cluster, new.attempt)
    ]
    return sorted(pairs, key=lambda pair: (pair[1].cause != pair[2].cause, abs(pair[1].start - pair[2].start)))


def _may_follow(tracked: TrackedIncident, old: Symptom, new: Symptom) -> bool:
    """One that outlasts its incident is new, unless someone has closed that."""
    outlasts = tracked.incident.phase != "closed" and new.end > (tracked.incident.end_time or new.end)
    return not outlasts and old.chronic == new.chronic


def _with_recovery(symptom: Symptom, observation: Observation) -> Symptom:
    return (
        symptom
        if symptom.recovery
        else replace(symptom, recovery=observation.recoveries.get((symptom.subject, symptom.end)))
    )


def _withdrawn(symptom: Symptom, time: int) -> Symptom:
    if symptom.recovery and symptom.recovery.phase == "withdrawn":
        return symptom
    return replace(symptom, ongoing=False, lost_gpu_s=0, recovery=Recovery(time, "withdrawn"))


def _merge_relapses(symptoms: Sequence[Symptom], since: int) -> list[Symptom]:
    """Merges the ended relapses of a subject, so that a fault that recurs for weeks keeps a short list."""
    kept: dict[object, Symptom] = {}
    for each in sorted(symptoms, key=lambda each: each.end):
        key = (each.subject, each.cluster, each.attempt, each.cause, each.part) if each.is_over(since) else id(each)
        if before := kept.get(key):
            gaps_s = before.gaps_s + each.gaps_s + max(0, each.start - before.end)
            each = replace(each, start=before.start, lost_gpu_s=before.lost_gpu_s + each.lost_gpu_s, gaps_s=gaps_s)
        kept[key] = each
    return list(kept.values())
