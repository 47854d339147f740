"""Groups symptoms that share a cause. Each rule links symptoms, and a group is a connected component."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.incidents.symptom import CONDITIONAL_RISKS, NONSPECIFIC_CAUSES, Symptom

MANY = 3
TOGETHER_S = 20
POLLED_TOGETHER_S = 70
"""Risks and silences are dated by polls and batches."""
SHORTEST_GROUPED_S = 10
"""Shorter stalls are not linked by time: a large cluster always has some, and they would link everything."""

Links = Iterator[list[Symptom]]
Member = TypeVar("Member")


def groups(symptoms: Sequence[Symptom]) -> list[list[Symptom]]:
    rules = _on_one_part, _in_one_job, _on_one_node, _at_one_time, _secondary_symptoms
    acute = [each for each in symptoms if not each.chronic]
    chronic = group_by((each for each in symptoms if each.chronic), lambda each: (each.cluster, each.subject))
    return connected(symptoms, [*chronic, *(together for rule in rules for together in rule(acute))])


def connected(members: Sequence[Member], links: Iterable[Sequence[Member]]) -> list[list[Member]]:
    leader = {id(each): id(each) for each in members}

    def root(member: int) -> int:
        while leader[member] != member:
            leader[member] = leader[leader[member]]
            member = leader[member]
        return member

    for together in links:
        for other in together[1:]:
            leader[root(id(other))] = root(id(together[0]))
    return group_by(members, lambda each: root(id(each)))


def _on_one_part(symptoms: Sequence[Symptom]) -> Links:
    """Symptoms that name a part, with simultaneous ones of the same cause on the parts below it."""
    naming, below = defaultdict(list), defaultdict(list)
    for each in symptoms:
        cause = "storage" if each.cause == "checkpoint" else each.risk if each.risk in CONDITIONAL_RISKS else each.cause
        for part in _named(each):
            naming[part, "any" if part.kind == "gpu" else cause].append(each)
        for part in each.above if each.source != "silence" else ():
            below[part, cause].append(each)
    for key, named in naming.items():
        for run in _overlapping_runs(named):
            start, until = run[0].start, max(map(_until, run))
            yield run + [each for each in below[key] if each.start <= until and _until(each) >= start]


def _named(symptom: Symptom) -> list[Part]:
    """A bad uplink that stalls jobs holds up its whole switch."""
    if symptom.part and symptom.part.kind == "uplink" and symptom.source == "stall":
        return [symptom.part, Part("leaf", symptom.part.name.rpartition("/")[0])]
    return [symptom.part] if symptom.part else []


def _in_one_job(symptoms: Sequence[Symptom]) -> Links:
    """A job's relapses, and a nonspecific stall just before or after one that the infrastructure caused."""
    for own in group_by(
        (each for each in symptoms if each.source == "stall"), lambda each: (each.cluster, each.subject)
    ):
        for alike in group_by(own, lambda each: "nonspecific" if each.cause in NONSPECIFIC_CAUSES else each.cause):
            yield from _overlapping_runs(alike)
        for nonspecific in (each for each in own if each.cause in NONSPECIFIC_CAUSES):
            near = (
                each for each in own if max(each.start - nonspecific.end, nonspecific.start - each.end) <= TOGETHER_S
            )
            yield [nonspecific, *[each for each in near if each.is_infrastructure][:1]]


def _on_one_node(symptoms: Sequence[Symptom]) -> Links:
    """Several of a node's devices at once, or a risk and a stall that name different ones."""
    on_node = defaultdict(list)
    for each in symptoms:
        # The links of an NVLink domain end at the nodes' GPUs, which report them as risks of their own.
        is_local = not each.is_shared or each.origin.kind == "nvlink_domain"
        for node in each.culprits if each.is_infrastructure and is_local else ():
            on_node[node, each.cause].append(each)
    for alike in on_node.values():
        yield from _bursts(alike)


def _at_one_time(symptoms: Sequence[Symptom]) -> Links:
    """One cause that begins in many places at once has one origin, whether or not that can be seen."""
    for burst in _bursts_by_cause(symptoms):
        shared = Counter(each.part for each in burst if each.is_shared)
        local = [each for each in burst if each.part and not each.is_shared]
        nameless = [each for each in burst if not each.part and each.is_infrastructure]
        if len(shared) >= MANY or (not shared and is_widespread(burst)):
            yield burst
        elif shared:
            [(part, leading)] = shared.most_common(1)
            included = local if leading >= MANY or is_widespread(local) else []
            yield [each for each in burst if each.part == part or not each.part] + included
        else:
            yield nameless
            for leaf in {part for each in local for part in each.above if part.kind == "leaf"}:
                yield [each for each in local if leaf in each.above]


def is_widespread(symptoms: Sequence[Symptom]) -> bool:
    """Whether it affects many places. One user's jobs often do the same thing at once, so they are not enough."""
    origins, users = {each.origin for each in symptoms}, {each.user for each in symptoms}
    if all(each.source == "silence" for each in symptoms):
        return len(origins) > 1
    return len(origins) >= MANY and (
        any(each.is_infrastructure for each in symptoms) or len(users) > 1 or None in users
    )


def _secondary_symptoms(symptoms: Sequence[Symptom]) -> Links:
    """A nonspecific stall or a silence that begins with a fault on or above its nodes, or in many jobs."""
    infrastructure = [each for each in symptoms if each.is_infrastructure and each.risk not in CONDITIONAL_RISKS]
    outages = [burst for burst in _bursts_by_cause(infrastructure) if len({each.subject for each in burst}) >= MANY]
    at = defaultdict(list)
    # A network stall that names no part was only seen from its nodes. Their other jobs may use other links.
    for each in (each for each in infrastructure if each.part or each.cause != "network"):
        for place in [each.part] if each.is_shared else [Part("node", node) for node in each.culprits]:
            at[place].append(each)
    silences = _bursts(each for each in symptoms if each.source == "silence")
    blackout = {id(each) for burst in silences if is_widespread(burst) for each in burst}
    for each in symptoms:
        if each.cause in NONSPECIFIC_CAUSES or each.source == "silence":
            # One node's fault cannot silence others.
            hosts = () if id(each) in blackout else each.hosts or each.culprits
            places = [*(Part("node", host) for host in hosts), *each.above]
            suspects = [other for place in places for other in at[place] if other.cause != each.cause]
            if each.source == "stall" and not each.part:
                suspects += [burst[0] for burst in outages if burst[0].source == "stall"]
            yield [each, *[other for other in suspects if abs(other.start - each.start) <= _gap_s(other, each)][:1]]


def _bursts_by_cause(symptoms: Iterable[Symptom]) -> Links:
    long = (each for each in symptoms if each.source != "stall" or each.end - each.start >= SHORTEST_GROUPED_S)
    for alike in group_by((each for each in long if each.cause != "idle"), lambda each: (each.cause, each.risk)):
        yield from _bursts(alike)


def _bursts(symptoms: Iterable[Symptom]) -> Links:
    """Runs in which each begins just after the one before."""
    return _runs(symptoms, lambda each: each.start + _gap_s(each))


def _overlapping_runs(symptoms: Iterable[Symptom]) -> Links:
    """Runs in which each begins before the earlier ones are known to be over."""
    return _runs(symptoms, _until)


def _runs(symptoms: Iterable[Symptom], reach: Callable[[Symptom], float]) -> Links:
    run, until = list[Symptom](), -math.inf
    for each in sorted(symptoms, key=lambda each: each.start):
        if run and each.start > until:
            yield run
            run = []
        run.append(each)
        until = max(until, reach(each))
    yield from [run] if run else []


def _until(symptom: Symptom) -> float:
    return symptom.recovery.time if symptom.recovery else math.inf


def _gap_s(*symptoms: Symptom) -> int:
    return TOGETHER_S if all(each.source == "stall" for each in symptoms) else POLLED_TOGETHER_S


def group_by(members: Iterable[Member], key: Callable[[Member], Hashable]) -> list[list[Member]]:
    alike = defaultdict(list)
    for each in members:
        alike[key(each)].append(each)
    return list(alike.values())
