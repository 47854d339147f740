"""Works out an incident's cause, culprit, owner and severity from its symptoms."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from stallscope_collector import hostlist
from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.common.records.incidents import Incident, IncidentJob, Owner
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.evidence import evidence
from stallscope_correlator.incidents.grouping import is_widespread
from stallscope_correlator.incidents.severity import losing_gpus, severity_and_owner, size
from stallscope_correlator.incidents.symptom import OWNERS, Symptom

SMALLEST_FIRST = ("server", "leaf", "feed", "rack", "cooling_loop", "rail")
"""Nearly all nodes are under every spine, so sharing one says nothing."""


def leading_symptoms(symptoms: Sequence[Symptom]) -> list[Symptom]:
    """The symptoms that locate the fault best, the most important first."""

    def rank(each: Symptom) -> tuple[bool, ...]:
        return each.is_infrastructure, each.source != "silence", each.is_shared, each.part is not None

    best = max(map(rank, symptoms))
    alike = [each for each in symptoms if rank(each) == best]
    votes = Counter(each.part for each in alike)
    return sorted(alike, key=lambda each: (-votes[each.part], not each.critical, -each.lost_gpu_s, each.subject))


def verdict(symptoms: Sequence[Symptom], settings: AlertSettings) -> dict[str, Any]:
    """Fields of an `Incident`. An empty string clears what is stored."""
    leading = leading_symptoms(symptoms)
    lead, part = leading[0], _part(leading)
    nodes = sorted({node for each in symptoms if each.cause == lead.cause for node in each.nodes})
    stalls = [each for each in symptoms if each.source == "stall"]
    sized = {(each.cluster, each.subject, each.attempt): each.gpus for each in sorted(stalls, key=lambda s: s.gpus)}
    gpus = sum(sized.values()) or sum({each.part: each.gpus for each in symptoms}.values())
    severity, owner = severity_and_owner(symptoms, _owner(lead, part, is_widespread(leading)), settings)
    return {
        "severity": severity,
        "size": size(gpus, settings),
        "chronic": lead.chronic,
        "owner": owner,
        "cause": lead.cause,
        "summary": lead.summary if part == lead.part else _group_summary(lead, part, nodes),
        "confidence": lead.confidence,
        "cluster": next((each.cluster for each in (lead, *symptoms) if each.cluster), None),
        "part_kind": part.kind if part else "",
        "part": part.name if part else "",
        "nodes": nodes,
        "gpus": gpus,
        "jobs": len(sized),
        "lost_gpu_seconds": round(sum(each.lost_gpu_s for each in stalls), 3),
        "losing_gpus": losing_gpus(symptoms),
        "risks": sorted({each.risk for each in symptoms if each.risk}),
        "aggressor": next((each.aggressor for each in leading if each.aggressor), ""),
        "seen_time": max(each.end for each in symptoms),
    } | evidence(lead, [each for each in (*leading, *symptoms) if each.cause == lead.cause or each.risk])


def _part(leading: Sequence[Symptom]) -> Part | None:
    """The part that they all name, or else the smallest part that is above them all."""
    lead = leading[0]
    if all(each.part == lead.part for each in leading):
        return lead.part
    common = set.intersection(*({*each.above, *filter(None, [each.part])} for each in leading))
    for kind in ("node", *SMALLEST_FIRST):
        if len(found := [part for part in common if part.kind == kind]) == 1:
            return found[0]
    return lead.part if lead.is_shared or not is_widespread(leading) else None


def _group_summary(lead: Symptom, part: Part | None, nodes: Sequence[str]) -> str:
    place = f"{part.kind.replace('_', ' ')} {part.name}" if part else f"{len(nodes):,} nodes"
    if lead.source == "silence":
        return f"no telemetry from {hostlist.compress(nodes)[:200]}" + (f", all under {place}" if part else "")
    return f"{lead.summary}, and the like elsewhere on {place}"


def _owner(lead: Symptom, part: Part | None, widespread: bool) -> Owner:
    if lead.chronic:
        return "user"
    if lead.owner:
        return lead.owner
    if lead.is_infrastructure:
        one_node = part and part.kind in ("gpu", "node") and lead.cause in ("thermal", "power")
        return "hardware" if one_node else OWNERS[lead.cause]
    if lead.cause == "checkpoint" and lead.is_shared:
        return "storage"
    if widespread or lead.is_shared:
        return "operations"
    return "hardware" if lead.cause == "straggler" and part else "user"


def affected_jobs(incident: Incident, symptoms: Sequence[Symptom]) -> list[IncidentJob]:
    by_attempt = defaultdict(list)
    for each in symptoms:
        if each.source == "stall":
            by_attempt[each.cluster, each.subject, each.attempt].append(each)
    return [
        IncidentJob(
            incident=incident.id,
            cluster=cluster,
            job=job,
            attempt=attempt,
            gpus=max(each.gpus for each in stalls),
            lost_gpu_seconds=round(sum(each.lost_gpu_s for each in stalls), 3),
            stalled_seconds=sum(each.end - each.start - each.gaps_s for each in stalls),
            first_time=min(each.start for each in stalls),
            last_time=max(each.end for each in stalls),
            start_time=incident.start_time,
            end_time=incident.end_time,
        )
        for (cluster, job, attempt), stalls in by_attempt.items()
    ]
