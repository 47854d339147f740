"""Writes the measured values that a verdict shows as its evidence, each beside what is normal."""

import math

from stallscope_correlator.analysis.causes.comparison import Comparison
from stallscope_correlator.analysis.causes.rule import Rule, Tier
from stallscope_correlator.analysis.signals.catalogue import INDEX, LABELS
from stallscope_correlator.analysis.signals.network import MBIT_PER_MIB

SAME = 0.03
"""Within this share of its normal, a value is no different."""
RULED_OUT = {
    "busy": "GPUs that lack work",
    "clock": "a lowered clock",
    "cpu_pressure": "a lack of CPUs",
    **dict.fromkeys(("io_pressure", "disk_queue"), "a slower disk"),
    "retransmitted": "packet loss",
    **dict.fromkeys(("transmit_wait", "paused"), "a congested fabric"),
}
"""What it says when a signal is no worse than usual. Only a cause without direct evidence shows that."""
OF_A_SERVER = "token_gap_ms", "compute_ms", "first_token_ms", "requests_queued"
OWN_TCP = {"retransmitted": "own_retransmitted", "retransmits": "own_retransmits", "sent_mib": "own_sent_mib"}
"""The node's signals include its other jobs, so the job's own take their place."""


def lines(job: Comparison, place: int, rule: Rule, *more: str, has_past: bool) -> list[str]:
    def value(name: str) -> float:
        return float(job.now.values[INDEX[name], place])

    names = [*([rule.signal] if isinstance(rule.signal, str) else []), *rule.evidence, *more]
    if not math.isnan(value("requests_queued")):
        names += [name for name in OF_A_SERVER if name != "compute_ms" or math.isnan(value("token_gap_ms"))]
    if rule.tier <= Tier.PATTERN and value("own_segments") > 0:
        names = [OWN_TCP.get(name, name) for name in names]
    normals = job.normal.values[:, place]
    written = (
        _line(name, rule, value(name), float(normals[INDEX[name]]) if has_past else math.nan)
        for name in dict.fromkeys(names)
    )
    return [line for line in written if line]


def _line(name: str, rule: Rule, now: float, normal: float) -> str | None:
    subject, _, style = LABELS[name].rpartition(": ")
    if math.isnan(now) or not subject:
        return None
    scale = 1 if not style.endswith("Gbit/s") else (MBIT_PER_MIB if name.endswith("_mib") else 1) / 1000
    shown, usual = style.format(now * scale), style.format(normal * scale)
    if math.isnan(normal):
        return f"{subject}: {shown}"
    line = f"{subject}: {shown} (normal {usual})"
    is_same = shown == usual or math.isclose(now, normal, rel_tol=SAME)
    is_better = now < normal and name not in ("busy", "clock")
    if rule.tier <= Tier.PATTERN and name in RULED_OUT and (is_same or is_better):
        return f"{line}, which rules out {RULED_OUT[name]}"
    return None if is_same else line
