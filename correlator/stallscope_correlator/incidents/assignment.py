"""Assigns each new symptom to an open incident, or opens a new incident for it."""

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
"""A warning risk waits this long. If something worse follows, the two cause only one page."""


def assign(
    incidents: Sequence[TrackedIncident], unassigned: Sequence[Symptom], settings: AlertSettings, now: int
) -> list[TrackedIncident]:
    """A new symptom joins the incident that shares its cause. The others open one when they meet the thresholds."""
    found = groups([*(each for tracked in incidents for each in tracked.symptoms), *unassigned]) if unassigned else []
    incidents = _without_mass_silences(incidents, found)
    incident_of = {id(each): tracked.incident.id for tracked in incidents for each in tracked.symptoms}
    only_risks_left = {
        tracked.incident.id for tracked in incidents if tracked.remaining_risks(settings.recovery_s, now)
    }
    joining, opened = defaultdict(list), []
    for group in found:
        new, known = ([each for each in group if (id(each) in incident_of) == wanted] for wanted in (False, True))
        # A risk that has outlived its stalls must neither hide an outage, nor page again for every blip.
        if _is_outage(new) or not _meets_thresholds(new, settings, now):
            known = [each for each in known if incident_of[id(each)] not in only_risks_left]
        if known:
            by_part = {each.part: each for each in reversed(known)}
            for each in new:
                joining[incident_of[id(by_part.get(each.part, known[0]))]].append(each)
        elif _meets_thresholds(new, settings, now):
            opened.append(_opened(new, settings, now))
    return [
        replace(tracked, symptoms=tracked.symptoms + joining[tracked.incident.id]) for tracked in incidents
    ] + opened


def _without_mass_silences(
    incidents: Sequence[TrackedIncident], found: Sequence[list[Symptom]]
) -> list[TrackedIncident]:
    """Takes a silent node out of its own fault's incident if it turns out that many nodes went silent together."""
    unexplained = ([each for each in group if each.source == "silence"] for group in found if not _has_fault(group))
    misassigned = {id(each) for silences in unexplained if is_widespread(silences) for each in silences}
    return [
        replace(tracked, symptoms=[each for each in tracked.symptoms if id(each) not in misassigned])
        if _has_fault(tracked.symptoms)
        else tracked
        for tracked in incidents
    ]


def _has_fault(symptoms: Sequence[Symptom]) -> bool:
    return any(each.is_infrastructure and each.source != "silence" for each in symptoms)


def _is_outage(symptoms: Sequence[Symptom]) -> bool:
    stalls = [each for each in symptoms if each.source == "stall"]
    return any(each.is_shared for each in stalls) or is_widespread(stalls)


def _meets_thresholds(symptoms: Sequence[Symptom], settings: AlertSettings, now: int) -> bool:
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
    found = verdict(symptoms, settings)
    return TrackedIncident(
        Incident(id=name, phase="ongoing", start_time=first.start, detected_time=now, **found), symptoms
    )
