"""The GPUs wait for each other because the job's own work is uneven. No device is to blame."""

from stallscope_correlator.analysis.attribution.causes import CLOCKS, HOST, NETWORK, Finding, fabric
from stallscope_correlator.analysis.attribution.window import Window

SUMMARY = "its work is spread unevenly over its GPUs"
EVIDENT_S, LASTING_S = 20, 30
"""A few long steps can look uneven by chance, and a straggler takes some to stand out."""


def uneven_work(window: Window) -> Finding | None:
    """Where one and the same GPU stands out, `straggler` outranks this."""
    gap = window.signals.activity_gap
    if not (window.has_past and gap.rise >= max(0.06, 0.4 * window.loss)) or window.stopped:
        return None
    # Ranks that wait on the CPU leave their GPUs idle, as does a host that cannot feed them.
    if window.starved and not window.signals.peer_waiters.rise >= window.loss:
        return None
    look_alikes = CLOCKS + (HOST if window.starved else ()) + (NETWORK if gap.now < window.skew_gap else ())
    return Finding("imbalance", 0.48, SUMMARY, _gap(window), shortest_s=EVIDENT_S, rules_out=look_alikes)


def taking_turns(window: Window) -> Finding | None:
    """A different rank is last in each step. On average none stands out, so the link must be ruled out."""
    signals = window.signals
    if not window.has_past or window.stopped or window.starved or window.clock_fell:
        return None
    clean = fabric.clean_link(window) if window.uses_network else []
    if signals.nodes.now > 1 and (fabric.is_strained(window) or not (clean and window.all_in_sight)):
        return None
    if not signals.activity_spread.rise >= (0.03 if clean and window.all_in_sight else max(0.1, 0.5 * window.loss)):
        return None
    evidence = signals.activity_spread.describe("gap in SM activity between its busiest and idlest GPU", "{:.0%}")
    return Finding("imbalance", 0.45, SUMMARY, evidence + clean, shortest_s=EVIDENT_S)


def _gap(window: Window) -> list[str]:
    return window.signals.activity_gap.describe("gap in SM activity between its busiest GPUs and the mean", "{:.0%}")


def uneven_all_along(window: Window) -> Finding | None:
    """Processes that merely share a job do not spin for each other, so all its GPUs must look busy."""
    gap = window.signals.activity_gap
    if not (window.signals.least_busy.now >= 0.9 and gap.now >= 0.1 + window.skew_gap / 2):
        return None
    look_alikes = CLOCKS + NETWORK
    return Finding("imbalance", 0.48, SUMMARY, _gap(window), shortest_s=LASTING_S, loss=gap.now, rules_out=look_alikes)


RULES = uneven_work, taking_turns
STANDING = (uneven_all_along,)
