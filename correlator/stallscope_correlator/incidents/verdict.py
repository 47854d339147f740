"""What a group of symptoms amounts to: its cause, its culprit, whose it is and how bad."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from stallscope_collector import hostlist
from stallscope_correlator.common.records.incidents import Incident, IncidentJob, Owner
from stallscope_correlator.incidents.grouping import is_widespread
from stallscope_correlator.incidents.symptom import OWNERS, Part, Symptom

MOST_EVIDENCE = 12
SMALLEST_FIRST = ("server", "leaf", "feed", "rack", "cooling_loop", "rail")
"""Nearly all nodes are under every spine, so sharing one says nothing."""
# A cause is ruled out only if one of these was measured.
WITNESSES = {
    "thermal": {"clock_reasons"},
    "power": {"clock_reasons"},
    "network": {"rdma", "tcp"},
    "storage": {"pressure", "wait_channels"},
    "cpu": {"pressure"},
    "memory": {"pressure"},
}


def telling(symptoms: Sequence[Symptom]) -> list[Symptom]:
    """Those that say most of where the fault is, the weightiest first."""

    def rank(each: Symptom) -> tuple[bool, ...]:
        return each.is_definite, each.source != "silence", each.is_shared, each.part is not None

    best = max(map(rank, symptoms))
    alike = [each for each in symptoms if rank(each) == best]
    votes = Counter(each.part for each in alike)
    return sorted(alike, key=lambda each: (-votes[each.part], not each.critical, -each.lost_gpu_s, each.subject))


def verdict(symptoms: Sequence[Symptom], critical_gpus: int) -> dict[str, Any]:
    """Fields of an `Incident`. An empty string clears what is stored."""
    witnesses = telling(symptoms)
    lead, part = witnesses[0], _part(witnesses)
    nodes = sorted({node for each in symptoms if each.cause == lead.cause for node in each.nodes})
    stalls = [each for each in symptoms if each.source == "stall"]
    sized = {(each.cluster, each.subject, each.attempt): each.gpus for each in sorted(stalls, key=lambda s: s.gpus)}
    gpus = sum(sized.values()) or sum({each.part: each.gpus for each in symptoms}.values())
    owner = _owner(lead, part, is_widespread(witnesses))
    risks = sorted({each.risk for each in symptoms if each.risk})
    # A risk that has come true is worse than either alone, and must not hide in the ticket that it had.
    grave = gpus >= critical_gpus or any(each.critical for each in symptoms) or bool(risks and stalls)
    return {
        "severity": "notice" if owner == "user" else "critical" if grave else "warning",
        "owner": owner,
        "cause": lead.cause,
        "summary": lead.summary if part == lead.part else _generalised(lead, part, nodes),
        "confidence": lead.confidence,
        "cluster": next((each.cluster for each in (lead, *symptoms) if each.cluster), None),
        "part_kind": part.kind if part else "",
        "part": part.name if part else "",
        "nodes": nodes,
        "gpus": gpus,
        "jobs": len(sized),
        "lost_gpu_seconds": round(sum(each.lost_gpu_s for each in stalls), 3),
        "risks": risks,
        "aggressor": next((each.aggressor for each in witnesses if each.aggressor), ""),
        "seen_time": max(each.end for each in symptoms),
    } | _grounds(lead, [each for each in (*witnesses, *symptoms) if each.cause == lead.cause or each.risk])


def _part(witnesses: Sequence[Symptom]) -> Part | None:
    """The one that they name, or else the smallest that is above them all."""
    lead = witnesses[0]
    if all(each.part == lead.part for each in witnesses):
        return lead.part
    common = set.intersection(*({*each.above, *filter(None, [each.part])} for each in witnesses))
    for kind in ("node", *SMALLEST_FIRST):
        if len(found := [part for part in common if part.kind == kind]) == 1:
            return found[0]
    return lead.part if lead.is_shared or not is_widespread(witnesses) else None


def _generalised(lead: Symptom, part: Part | None, nodes: Sequence[str]) -> str:
    place = f"{part.kind.replace('_', ' ')} {part.name}" if part else f"{len(nodes):,} nodes"
    if lead.source == "silence":
        return f"no telemetry from {hostlist.fold(nodes)[:200]}" + (f", all under {place}" if part else "")
    return f"{lead.summary}, and the like elsewhere on {place}"


def _owner(lead: Symptom, part: Part | None, widespread: bool) -> Owner:
    if lead.owner:
        return lead.owner
    if lead.is_definite:
        one_node = part and part.kind in ("gpu", "node") and lead.cause in ("thermal", "power")
        return "hardware" if one_node else OWNERS[lead.cause]
    if lead.cause == "checkpoint" and lead.is_shared:
        return "storage"
    if widespread or lead.is_shared:
        return "operations"
    return "hardware" if lead.cause == "straggler" and part else "user"


def _grounds(lead: Symptom, symptoms: Sequence[Symptom]) -> dict[str, list[str]]:
    """The evidence of the first of each sort of symptom, and what the first stall could and could not see."""
    firsts: dict[object, Symptom] = {}
    for each in symptoms:
        firsts.setdefault((each.source, each.risk), each)
    told = ([each.summary] * (each is not lead) + list(each.evidence) for each in firsts.values())
    evidence = list(dict.fromkeys(line for lines in told for line in lines))[:MOST_EVIDENCE]
    if not (stall := firsts.get(("stall", None))):
        return {"evidence": evidence, "ruled_out": [], "not_measured": []}
    unseen = set(stall.not_measured)
    rivals = {lead.cause, "storage" if lead.cause in ("checkpoint", "unknown") else ""}
    rivals |= {cause for cause in WITNESSES for line in stall.evidence if f"at the same time, {cause}" in line}
    ruled_out = [cause for cause, signals in WITNESSES.items() if signals - unseen and cause not in rivals]
    return {
        "evidence": evidence,
        "ruled_out": [] if "some_nodes" in unseen else ruled_out,
        "not_measured": sorted(unseen),
    }


def victims(incident: Incident, symptoms: Sequence[Symptom]) -> list[IncidentJob]:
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
            first_time=min(each.start for each in stalls),
            last_time=max(each.end for each in stalls),
            start_time=incident.start_time,
            end_time=incident.end_time,
        )
        for (cluster, job, attempt), stalls in by_attempt.items()
    ]
