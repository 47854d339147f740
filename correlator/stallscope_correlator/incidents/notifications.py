"""Decides when an alert for an incident fires and resolves."""

from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from stallscope_correlator.common.records.incidents import Incident, Notification, Severity
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.suppression import RISK_CLEARING_S
from stallscope_correlator.incidents.symptom import Symptom
from stallscope_correlator.incidents.tracked_incident import CYCLE_S, Observation, TrackedIncident
from stallscope_correlator.incidents.verdict import leading_symptoms

SEVERITIES: tuple[Severity, ...] = get_args(Severity)


def notified(
    tracked: TrackedIncident, observation: Observation, settings: AlertSettings, now: int
) -> tuple[TrackedIncident, list[Notification]]:
    """Only a rise in severity is sent again. Otherwise a ticket about one job could hide the outage that it became."""
    incident = tracked.incident
    symptoms = tracked.remaining_risks(settings.recovery_s, now) or tracked.symptoms
    leading = leading_symptoms(symptoms) if symptoms else []
    is_silenced = tracked.is_open and bool(leading) and observation.suppressions.is_silenced(incident.id, leading, now)
    if tracked.is_open and is_silenced != (incident.held == "silenced"):
        incident = replace(incident, held="silenced" if is_silenced else "")
        tracked = replace(tracked, incident=incident)
    level = SEVERITIES.index(incident.severity) if tracked.is_open and not is_silenced else -1
    if over := [each for each in tracked.firing if SEVERITIES.index(each.severity) > level]:
        ended = {"status": "resolved", "summary": incident.summary, "start_time": now, "end_time": now}
        still = [each for each in tracked.firing if each not in over]
        return replace(tracked, firing=still), [replace(each, **ended) for each in over]
    is_sent = SEVERITIES.index(incident.severity) <= highest_firing(tracked)
    if is_silenced or is_sent or not symptoms or _waits(tracked, settings, now):
        return tracked, []
    hold = observation.suppressions.hold(leading, now)
    if hold or not tracked.is_open:
        held = incident.held or hold or "backfill" if not tracked.is_open else hold
        return tracked if incident.notified_time else replace(tracked, incident=replace(incident, held=held)), []
    sent = _firing(incident, leading[0], tracked.symptoms, now)
    incident = replace(incident, held="", notified_time=incident.notified_time or now)
    return replace(tracked, incident=incident, firing=[*tracked.firing, sent]), [sent]


def _waits(tracked: TrackedIncident, settings: AlertSettings, now: int) -> bool:
    """Whether it is a warning that would probably be a second page for one fault."""
    incident = tracked.incident
    if not tracked.is_open or incident.severity != "warning":
        return False
    if now == incident.detected_time:
        return _may_spread(tracked.symptoms, settings)
    # A risk stays open for a while after the repair that ended its stalls.
    is_left_over = bool(incident.notified_time and tracked.remaining_risks(settings.recovery_s, now))
    return is_left_over and now < tracked.last_stalled + RISK_CLEARING_S


def _may_spread(symptoms: Sequence[Symptom], settings: AlertSettings) -> bool:
    """Where a second job has stalled on a shared part, more may be a cycle behind. A lone job has had time enough."""
    stalls = [each for each in symptoms if each.source == "stall" and each.is_shared]
    is_young = all(each.end - each.start < settings.shortest_s(each.cause) + 2 * CYCLE_S for each in stalls)
    return len({each.subject for each in stalls}) > 1 and is_young


def _firing(incident: Incident, lead: Symptom, symptoms: Sequence[Symptom], now: int) -> Notification:
    short = {node: name for each in symptoms for node, name in zip(each.nodes, each.short_names, strict=False)}
    nodes = [short.get(node, node) for node in incident.nodes]
    return Notification(
        incident=incident.id,
        status="firing",
        severity=incident.severity,
        owner=incident.owner,
        cause=incident.cause,
        cluster=incident.cluster,
        part=incident.part or None,
        node=nodes[0] if len(nodes) == 1 and not lead.is_shared else None,
        user=lead.user if incident.is_one_jobs_own else None,
        size=incident.size,
        summary=incident.summary,
        live=True,
        start_time=now,
        end_time=now,
    )


def highest_firing(tracked: TrackedIncident) -> int:
    return max((SEVERITIES.index(each.severity) for each in tracked.firing), default=-1)
