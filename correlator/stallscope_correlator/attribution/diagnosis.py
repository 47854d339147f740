"""Asks every cause, and takes the surest."""

from collections.abc import Callable

import msgspec

from stallscope_collector import plugins
from stallscope_correlator.attribution import causes
from stallscope_correlator.attribution.causes import Finding
from stallscope_correlator.attribution.window import Window

Rule = Callable[[Window], Finding | None]

RULES: list[Rule] = [rule for rules in plugins.collect(causes.__name__, "RULES") for rule in rules]
STANDING: list[Rule] = [rule for rules in plugins.collect(causes.__name__, "STANDING") for rule in rules]
DIRECT = 0.72
"""From this score a second cause is worth a mention."""
SYMPTOMS = ("working", "hang", "idle", "unknown", "storage")
"""What other causes look like too."""
FULL_COVERAGE = 0.9
LEAST_LOSS_WITHOUT_PAST = 0.3
TRUST_WITHOUT_PAST = 0.85

# What a verdict admits to not having seen, and a signal that would be there if it had.
LAYERS = {
    "gpu_activity": "sm_active",
    "clock_reasons": "thermal_slowdown",
    "pressure": "io_pressure",
    "processes": "processes",
    "process_io": "read_call_mib",
    "wait_channels": "storage_waiters",
    "disks": "disk_queue",
    "ethernet": "sent_mib",
    "tcp": "retransmits",
    "rdma": "rdma_mib",
}
STALE_S = 3
TRUST_WHEN_STALE = 0.8


class Verdict(msgspec.Struct):
    finding: Finding
    confidence: float
    measure: str | None
    """How work was compared with the job's normal. None when it has none."""
    not_measured: list[str]

    @property
    def cause(self) -> str:
        return self.finding.cause


def diagnose(window: Window) -> Verdict | None:
    """Return the leading cause of the window's loss, or None if it is no stall."""
    if not window.has_past and window.loss < LEAST_LOSS_WITHOUT_PAST:
        return None
    return _verdict(window, RULES)


def diagnose_standing(window: Window) -> Verdict | None:
    return _verdict(window, STANDING)


def _verdict(window: Window, rules: list[Rule]) -> Verdict | None:
    findings = sorted(filter(None, (rule(window) for rule in rules)), key=lambda finding: -finding.score)
    if not findings or (leading := findings[0]).cause == "working":
        return None
    if rival := next((each for each in findings if each.cause not in (leading.cause, *SYMPTOMS)), None):
        leading.evidence += [f"at the same time, {rival.cause}: {rival.summary}"] if rival.score >= DIRECT else []
    unseen = [layer for layer, signal in LAYERS.items() if not getattr(window.signals, signal).measured]
    trust = window.measure.trust if window.measure else TRUST_WITHOUT_PAST
    if window.signals.uncounted_mount.now > 0:
        unseen.append("file_system_counters")
    if window.signals.gpu_age_s.now > STALE_S:
        unseen.append("fresh_gpu_readings")
        trust *= TRUST_WHEN_STALE
    if window.signals.coverage.now < FULL_COVERAGE:
        unseen.append("some_nodes")
        leading.evidence += window.signals.coverage.describe("share of the job's GPUs that were in sight", "{:.0%}")
    measure = window.measure.description if window.measure else None
    return Verdict(leading, round((leading.score - leading.doubt) * trust, 2), measure, unseen)
