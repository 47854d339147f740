"""Asks every cause, and takes the surest."""

from collections.abc import Callable

import msgspec

from stallscope_collector import plugins
from stallscope_correlator.analysis.attribution import causes, sight
from stallscope_correlator.analysis.attribution.causes import Finding
from stallscope_correlator.analysis.attribution.window import Window

Rule = Callable[[Window], Finding | None]

RULES: list[Rule] = [rule for rules in plugins.collect(causes.__name__, "RULES") for rule in rules]
STANDING: list[Rule] = [rule for rules in plugins.collect(causes.__name__, "STANDING") for rule in rules]
DIRECT = 0.72
"""From this score a second cause is worth a mention."""
SYMPTOMS = ("working", "hang", "idle", "unknown")
"""What other causes look like too."""
LEAST_LOSS_WITHOUT_PAST = 0.3
TRUST_WITHOUT_PAST = 0.85
TRUST_WHEN_STALE = 0.8


class Verdict(msgspec.Struct):
    finding: Finding
    confidence: float
    measure: str | None
    """How work was compared with the job's normal. None when it has none."""
    not_measured: list[str]
    rival: Finding | None
    """Another cause with direct evidence of its own."""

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
    rival = next((each for each in findings if _is_rival(each, leading, window.ongoing)), None)
    if rival:
        leading.evidence += [f"at the same time, {rival.cause}: {rival.summary}"]
    leading, unseen = sight.qualified(leading, window), sight.unseen(window)
    trust = window.measure.trust if window.measure else TRUST_WITHOUT_PAST
    if "fresh_gpu_readings" in unseen:
        trust *= TRUST_WHEN_STALE
    if "some_nodes" in unseen:
        leading.evidence += window.signals.coverage.describe("share of the job's GPUs that were in sight", "{:.0%}")
    measure = window.measure.description if window.measure else None
    return Verdict(leading, round((leading.score - leading.doubt) * trust, 2), measure, unseen, rival)


def _is_rival(finding: Finding, leading: Finding, ongoing: str | None) -> bool:
    goes_on = finding.cause == ongoing and leading.cause in finding.outlasts
    return goes_on or (finding.score >= DIRECT and finding.cause not in (leading.cause, *SYMPTOMS))
