"""Decides an incident's severity from the GPU time that it loses, and from whether on-call can act on it."""

from collections.abc import Callable, Iterable, Sequence
from typing import get_args

from stallscope_correlator.common.records.incidents import Incident, Owner, Severity, Size
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.symptom import Symptom
from stallscope_correlator.incidents.tracked_incident import CYCLE_S

SMALL_GPUS = 8
LARGE_LOSS_S = 60
"""A milder slowdown of many GPUs is critical once it has lost as much as `critical_gpus` lose in this time."""


def severity_and_owner(symptoms: Sequence[Symptom], owner: Owner, settings: AlertSettings) -> tuple[Severity, Owner]:
    """`owner` is who the cause points to. A job's own fault becomes on-call's only as a costly stop."""
    stalls = [each for each in symptoms if each.source == "stall" and not each.chronic]
    if owner != "user":
        certain = [each for each in stalls if each.is_stop or not each.is_doubtful]
        silent_gpus = sum({each.subject: each.gpus for each in symptoms if each.source == "silence"}.values())
        is_urgent = any(each.critical for each in symptoms) or silent_gpus >= settings.critical_gpus
        is_critical = is_urgent or _is_costly(certain, settings)
        return "critical" if is_critical else "warning", owner
    stops = [each for each in stalls if each.is_stop]
    if not _is_costly(stops, settings):
        return "notice", "user"
    # A server may be idle only because it has no requests, which is no reason to wake anyone.
    return "warning" if all(each.cause == "idle" for each in stops) else "critical", "operations"


def size(gpus: int, settings: AlertSettings) -> Size:
    return "large" if gpus >= settings.critical_gpus else "medium" if gpus > SMALL_GPUS else "small"


def cost_order(incident: Incident) -> tuple[object, ...]:
    """A sort key for open incidents: by what they are losing now, and then by severity and by what they have lost."""
    severity = get_args(Severity).index(incident.severity)
    return bool(incident.chronic), -incident.losing_gpus_now, -severity, -incident.lost_gpu_seconds, incident.id


def losing_gpus(symptoms: Sequence[Symptom]) -> float:
    """How many GPUs' worth of work its stalls were losing when it was last seen."""
    seen = max(each.end for each in symptoms)
    # The rows of one outage's jobs end a few seconds apart.
    current = (
        each for each in symptoms if each.source == "stall" and (each.goes_on(seen) or each.end >= seen - CYCLE_S)
    )
    return round(sum_by_job(current, lambda each: each.gpus * each.loss), 3)


def sum_by_job(stalls: Iterable[Symptom], value: Callable[[Symptom], float]) -> float:
    """Each job counts once, with the highest value among its stalls."""
    return sum({(each.cluster, each.subject, each.attempt): value(each) for each in sorted(stalls, key=value)}.values())


def _is_costly(stalls: Sequence[Symptom], settings: AlertSettings) -> bool:
    lost_gpu_s = sum(each.lost_gpu_s for each in stalls)
    match size(int(sum_by_job(stalls, lambda each: each.gpus)), settings):
        case "large":
            return max(losing_gpus(stalls), lost_gpu_s / LARGE_LOSS_S) >= settings.critical_gpus
        case "medium":
            return lost_gpu_s >= settings.critical_gpu_hours * 3600
        case "small":
            return False
