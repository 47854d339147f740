"""Which symptoms share a cause. Each rule gives lists that belong together, and a group is all that they connect."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from stallscope_correlator.incidents.symptom import VAGUE, WHAT_IFS, Part, Symptom

MANY = 3
TOGETHER_S = 20
POLLED_TOGETHER_S = 70
"""Risks and silences are dated by polls and batches."""
LEAST_WITNESS_S = 10
"""A large cluster always has some shorter stalls, which would tie everything to everything."""

Together = Iterator[list[Symptom]]
Member = TypeVar("Member")


def groups(symptoms: Sequence[Symptom]) -> list[list[Symptom]]:
    rules = _on_one_part, _in_one_job, _on_one_node, _at_one_time, _bystanders
    return connected(symptoms, (together for rule in rules for together in rule(symptoms)))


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
    return by(members, lambda each: root(id(each)))


def _on_one_part(symptoms: Sequence[Symptom]) -> Together:
    """Those that name a part, with those that have its trouble below it at the same time."""
    naming, below = defaultdict(list), defaultdict(list)
    for each in symptoms:
        cause = "storage" if each.cause == "checkpoint" else each.risk if each.risk in WHAT_IFS else each.cause
        for part in _named(each):
            naming[part, "any" if part.kind == "gpu" else cause].append(each)
        for part in each.above if each.source != "silence" else ():
            below[part, cause].append(each)
    for key, named in naming.items():
        for spell in _spells(named):
            start, until = spell[0].start, max(map(_until, spell))
            yield spell + [each for each in below[key] if each.start <= until and _until(each) >= start]


def _named(symptom: Symptom) -> list[Part]:
    """A bad uplink that stalls jobs holds up its whole switch."""
    if symptom.part and symptom.part.kind == "uplink" and symptom.source == "stall":
        return [symptom.part, Part("leaf", symptom.part.name.rpartition("/")[0])]
    return [symptom.part] if symptom.part else []


def _in_one_job(symptoms: Sequence[Symptom]) -> Together:
    """A relapse, and a vague stall that comes just before or after a definite one."""
    for own in by((each for each in symptoms if each.source == "stall"), lambda each: (each.cluster, each.subject)):
        for alike in by(own, lambda each: "vague" if each.cause in VAGUE else each.cause):
            yield from _spells(alike)
        for vague in (each for each in own if each.cause in VAGUE):
            near = (each for each in own if max(each.start - vague.end, vague.start - each.end) <= TOGETHER_S)
            yield [vague, *[each for each in near if each.is_definite][:1]]


def _on_one_node(symptoms: Sequence[Symptom]) -> Together:
    """Several of a node's devices at once, or a risk and a stall that name different ones."""
    local = ((node, each) for each in symptoms if each.is_definite and not each.is_shared for node in each.culprits)
    on_node = defaultdict(list)
    for node, each in local:
        on_node[node, each.cause].append(each)
    for alike in on_node.values():
        yield from _bursts(alike)


def _at_one_time(symptoms: Sequence[Symptom]) -> Together:
    """One cause that begins in many places at once has one origin, whether or not that can be seen."""
    for burst in _bursts_by_cause(symptoms):
        shared = Counter(each.part for each in burst if each.is_shared)
        local = [each for each in burst if each.part and not each.is_shared]
        nameless = [each for each in burst if not each.part and each.is_definite]
        if len(shared) >= MANY or (not shared and is_widespread(burst)):
            yield burst
        elif shared:
            [(part, witnesses)] = shared.most_common(1)
            swept_up = local if witnesses >= MANY or is_widespread(local) else []
            yield [each for each in burst if each.part == part or not each.part] + swept_up
        else:
            yield nameless
            for leaf in {part for each in local for part in each.above if part.kind == "leaf"}:
                yield [each for each in local if leaf in each.above]


def is_widespread(symptoms: Sequence[Symptom]) -> bool:
    """Many jobs of one user are apt to do the same thing at the same time."""
    origins, users = {each.origin for each in symptoms}, {each.user for each in symptoms}
    if all(each.source == "silence" for each in symptoms):
        return len(origins) > 1
    return len(origins) >= MANY and (any(each.is_definite for each in symptoms) or len(users) > 1 or None in users)


def _bystanders(symptoms: Sequence[Symptom]) -> Together:
    """A vague stall or a silence that begins with a definite fault on its nodes, above them, or in many jobs."""
    definite = [each for each in symptoms if each.is_definite and each.risk not in WHAT_IFS]
    outages = [burst for burst in _bursts_by_cause(definite) if len({each.subject for each in burst}) >= MANY]
    at = defaultdict(list)
    for each in definite:
        for place in [each.part] if each.is_shared else [Part("node", node) for node in each.culprits]:
            at[place].append(each)
    silences = _bursts(each for each in symptoms if each.source == "silence")
    blackout = {id(each) for burst in silences if is_widespread(burst) for each in burst}
    for each in symptoms:
        if each.cause in VAGUE or each.source == "silence":
            # One node's fault cannot silence others.
            hosts = () if id(each) in blackout else each.hosts or each.culprits
            places = [*(Part("node", host) for host in hosts), *each.above]
            suspects = [other for place in places for other in at[place] if other.cause != each.cause]
            if each.source == "stall" and not each.part:
                suspects += [burst[0] for burst in outages if burst[0].source == "stall"]
            yield [each, *[other for other in suspects if abs(other.start - each.start) <= _gap_s(other, each)][:1]]


def _bursts_by_cause(symptoms: Iterable[Symptom]) -> Together:
    lasting = (each for each in symptoms if each.source != "stall" or each.end - each.start >= LEAST_WITNESS_S)
    for alike in by((each for each in lasting if each.cause != "idle"), lambda each: (each.cause, each.risk)):
        yield from _bursts(alike)


def _bursts(symptoms: Iterable[Symptom]) -> Together:
    """Runs in which each begins just after the one before."""
    return _runs(symptoms, lambda each: each.start + _gap_s(each))


def _spells(symptoms: Iterable[Symptom]) -> Together:
    """Runs in which each begins before the earlier ones are known to be over."""
    return _runs(symptoms, _until)


def _runs(symptoms: Iterable[Symptom], reach: Callable[[Symptom], float]) -> Together:
    run, until = list[Symptom](), -math.inf
    for each in sorted(symptoms, key=lambda each: each.start):
        if run and each.start > until:
            yield run
            run = []
        run.append(each)
        until = max(until, reach(each))
    yield from [run] if run else []


def _until(symptom: Symptom) -> float:
    return symptom.relief.time if symptom.relief else math.inf


def _gap_s(*symptoms: Symptom) -> int:
    return TOGETHER_S if all(each.source == "stall" for each in symptoms) else POLLED_TOGETHER_S


def by(members: Iterable[Member], key: Callable[[Member], Hashable]) -> list[list[Member]]:
    alike = defaultdict(list)
    for each in members:
        alike[key(each)].append(each)
    return list(alike.values())
