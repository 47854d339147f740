"""Finds a case for each symptom that has none."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.grouping import groups, is_widespread
from stallscope_correlator.incidents.symptom import Symptom
from stallscope_correlator.incidents.tracked_incident import TrackedIncident
from stallscope_correlator.incidents.verdict import verdict

SHORTEST_WARNING_S = 60
"""A warning that is the first sign of something worse waits for it, so that the two are one page."""


def joined(
    cases: Sequence[TrackedIncident], unclaimed: Sequence[Symptom], settings: AlertSettings, now: int
) -> list[TrackedIncident]:
    """A new symptom joins the case that shares its cause. Those that have none open one, once they are bad enough."""
    found = groups([*(each for case in cases for each in case.symptoms), *unclaimed]) if unclaimed else []
    cases = _without_strays(cases, found)
    home = {id(each): case.incident.id for case in cases for each in case.symptoms}
    spent = {case.incident.id for case in cases if case.remains(settings.recovery_s, now)}
    joining, opened = defaultdict(list), []
    for group in found:
        new, known = ([each for each in group if (id(each) in home) == wanted] for wanted in (False, True))
        # A risk that has outlived its stalls must neither hide an outage, nor page again for every blip.
        if _is_outage(new) or not _is_bad_enough(new, settings, now):
            known = [each for each in known if home[id(each)] not in spent]
        if known:
            by_part = {each.part: each for each in reversed(known)}
            for each in new:
                joining[home[id(by_part.get(each.part, known[0]))]].append(each)
        elif _is_bad_enough(new, settings, now):
            opened.append(_opened(new, settings, now))
    return [replace(case, symptoms=case.symptoms + joining[case.incident.id]) for case in cases] + opened


def _without_strays(cases: Sequence[TrackedIncident], found: Sequence[list[Symptom]]) -> list[TrackedIncident]:
    """The first node of a blackout is taken for a victim of its own fault, until the others are missed too."""
    unexplained = ([each for each in group if each.source == "silence"] for group in found if not _has_fault(group))
    strays = {id(each) for silences in unexplained if is_widespread(silences) for each in silences}
    return [
        replace(case, symptoms=[each for each in case.symptoms if id(each) not in strays])
        if _has_fault(case.symptoms)
        else case
        for case in cases
    ]


def _has_fault(symptoms: Sequence[Symptom]) -> bool:
    return any(each.is_definite and each.source != "silence" for each in symptoms)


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


def _opened(symptoms: list[Symptom], settings: AlertSettings, now: int) -> TrackedIncident:
    first = min(symptoms, key=lambda each: (each.start, each.subject, each.cause))
    digest = hashlib.sha256(repr((first.cluster, first.subject, first.cause, first.start, now)).encode()).hexdigest()
    name = f"{datetime.fromtimestamp(first.start, UTC):%y%m%d}-{digest[:6]}"
    found = verdict(symptoms, settings.critical_gpus)
    return TrackedIncident(
        Incident(id=name, phase="ongoing", start_time=first.start, detected_time=now, **found), symptoms
    )
