"""Chooses an incident's lines of evidence so that each fact is said once, and lists what was ruled out."""

from collections.abc import Iterable, Iterator, Sequence

from stallscope_correlator.incidents.symptom import Symptom

MOST_LINES = 12
# A cause is ruled out only if one of these was measured.
SIGNALS_BY_CAUSE = {
    "thermal": {"clock_reasons"},
    "power": {"clock_reasons"},
    "network": {"rdma", "tcp"},
    "storage": {"pressure", "wait_channels"},
    "cpu": {"pressure"},
    "memory": {"pressure"},
}


def evidence(lead: Symptom, symptoms: Sequence[Symptom]) -> dict[str, list[str]]:
    """Fields of an `Incident`, from the first symptom of each sort. The lead comes first."""
    firsts: dict[object, Symptom] = {}
    for each in symptoms:
        firsts.setdefault((each.source, each.risk), each)
    lines = list(dict.fromkeys(_lines(lead, firsts.values())))
    lines = [line for line in lines if not any(line in other for other in (lead.summary, *lines) if other is not line)]
    if not (stall := firsts.get(("stall", None))):
        return {"evidence": lines[:MOST_LINES], "ruled_out": [], "not_measured": []}
    unseen = set(stall.not_measured)
    competing = {lead.cause, "storage" if lead.cause in ("checkpoint", "unknown") else ""}
    competing |= {
        cause for cause in SIGNALS_BY_CAUSE for line in stall.evidence if f"at the same time, {cause}" in line
    }
    ruled_out = [cause for cause, signals in SIGNALS_BY_CAUSE.items() if signals - unseen and cause not in competing]
    return {
        "evidence": lines[:MOST_LINES],
        "ruled_out": [] if "some_nodes" in unseen else ruled_out,
        "not_measured": sorted(unseen),
    }


def _lines(lead: Symptom, symptoms: Iterable[Symptom]) -> Iterator[str]:
    """Another symptom of the lead's part tells the same story, so only its measured values are new."""
    for each in symptoms:
        if each is lead:
            yield from beyond_summary(each.evidence, lead.summary)
        elif each.part == lead.part:
            yield from [each.summary] if each.risk else []
            yield from (line for line in each.evidence if "normal" in line or "(limit" in line)
        else:
            yield from (each.summary, *each.evidence)


def beyond_summary(lines: Iterable[str], summary: str) -> list[str]:
    """A stall's chain from cause to effect says nothing new if it begins with the summary."""
    return [line for line in lines if not (line.count(" → ") == 1 and summary.startswith(line.partition(" → ")[0]))]
