"""What is sent about a case, and when."""

from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from stallscope_correlator.common.records.clusters import short_name
from stallscope_correlator.common.records.incidents import Incident, Notification, Severity
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.suppression import LINGER_S
from stallscope_correlator.incidents.symptom import Symptom
from stallscope_correlator.incidents.tracked_incident import CYCLE_S, Observation, TrackedIncident
from stallscope_correlator.incidents.verdict import telling

SEVERITIES: tuple[Severity, ...] = get_args(Severity)


def notified(
    case: TrackedIncident, sight: Observation, settings: AlertSettings, now: int
) -> tuple[TrackedIncident, list[Notification]]:
    """Only a rise in severity is sent again. Otherwise a ticket about one job could hide the outage that it became."""
    incident = case.incident
    level = SEVERITIES.index(incident.severity)
    if over := [each for each in case.firing if not case.is_open or SEVERITIES.index(each.severity) > level]:
        ended = {"status": "resolved", "summary": incident.summary, "start_time": now, "end_time": now}
        still = [each for each in case.firing if each not in over]
        return replace(case, firing=still), [replace(each, **ended) for each in over]
    if level <= loudest(case) or not case.symptoms or _waits(case, settings, now):
        return case, []
    witnesses = telling(case.remains(settings.recovery_s, now) or case.symptoms)
    hold = sight.excuses.hold(witnesses, now)
    if hold or not case.is_open:
        held = incident.held or hold or "backfill" if not case.is_open else hold
        return case if incident.notified_time else replace(case, incident=replace(incident, held=held)), []
    sent = _firing(incident, witnesses[0], now)
    incident = replace(incident, held="", notified_time=incident.notified_time or now)
    return replace(case, incident=incident, firing=[*case.firing, sent]), [sent]


def _waits(case: TrackedIncident, settings: AlertSettings, now: int) -> bool:
    """Whether it is a warning that would probably be a second page for one fault."""
    incident = case.incident
    if not case.is_open or incident.severity != "warning":
        return False
    if now == incident.detected_time:
        return _may_spread(case.symptoms, settings)
    # A risk lingers after the repair that ended its stalls.
    is_left_over = bool(incident.notified_time and case.remains(settings.recovery_s, now))
    return is_left_over and now < case.last_stalled + LINGER_S


def _may_spread(symptoms: Sequence[Symptom], settings: AlertSettings) -> bool:
    """The first job on a shared part may be a cycle ahead of the others. Waiting for two would make every page late."""
    stalls = [each for each in symptoms if each.source == "stall" and each.is_shared]
    is_young = all(each.end - each.start < settings.shortest_s(each.cause) + 2 * CYCLE_S for each in stalls)
    return bool(stalls) and is_young


def _firing(incident: Incident, lead: Symptom, now: int) -> Notification:
    return Notification(
        incident=incident.id,
        status="firing",
        severity=incident.severity,
        owner=incident.owner,
        cause=incident.cause,
        cluster=incident.cluster,
        part=incident.part or None,
        node=short_name(incident.nodes[0]) if len(incident.nodes) == 1 and not lead.is_shared else None,
        user=lead.user if incident.owner == "user" else None,
        summary=incident.summary,
        live=True,
        start_time=now,
        end_time=now,
    )


def loudest(case: TrackedIncident) -> int:
    return max((SEVERITIES.index(each.severity) for each in case.firing), default=-1)
