"""The GPUs wait for each other because the job's own work is uneven. No device is to blame."""

from stallscope_correlator.attribution.causes import INFERRED_S, Finding
from stallscope_correlator.attribution.window import Window

SUMMARY = "its work is spread unevenly over its GPUs"


def uneven_work(window: Window) -> Finding | None:
    """Where one and the same GPU stands out, `straggler` outranks this."""
    spread = window.signals.activity_spread
    if not (window.has_past and spread.rise >= max(0.1, 0.5 * window.loss)) or window.stopped or window.starved:
        return None
    evidence = spread.describe("gap in SM activity between its busiest and idlest GPU", "{:.0%}")
    return Finding("imbalance", 0.48, SUMMARY, evidence, shortest_s=INFERRED_S)


def uneven_all_along(window: Window) -> Finding | None:
    """Processes that merely share a job do not spin for each other, so all its GPUs must look busy."""
    gap = window.signals.activity_gap
    if not (window.signals.least_busy.now >= 0.9 and gap.now >= 0.1):
        return None
    evidence = gap.describe("gap in SM activity between its busiest GPU and the mean", "{:.0%}")
    return Finding("imbalance", 0.48, SUMMARY, evidence, loss=gap.now)


RULES = (uneven_work,)
STANDING = (uneven_all_along,)
