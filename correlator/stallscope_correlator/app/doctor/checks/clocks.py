"""Rows line up whatever the clocks say, but a scheduler's times and a node's own logs do not."""

from collections.abc import Iterator
from statistics import median

from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, UncheckedError, on_nodes
from stallscope_correlator.incidents.alerts.wording import duration

TOLERATED_S = 2
FEWEST_WITNESSES = 3


def clocks(installation: Installation) -> Iterator[CheckResult]:
    known = (agent for agent in installation.agents if agent["clock_offset_ms"] is not None)
    if not (offsets := {agent["node"]: agent["clock_offset_ms"] / 1000 for agent in known}):
        raise UncheckedError("No agent has measured its clock yet.")
    common = median(offsets.values()) if len(offsets) >= FEWEST_WITNESSES else 0
    if abs(common) > TOLERATED_S:
        text = f"This host's clock is {_amount(common)} {'ahead of' if common > 0 else 'behind'} most nodes'."
        yield CheckResult("problem", text, "Keep it by NTP. Until then jobs are booked at the wrong times.")
    elif wrong := {node: offset for node, offset in offsets.items() if abs(offset) > TOLERATED_S}:
        text = f"the clock is up to {_amount(max(wrong.values(), key=abs))} off this host's. Rows are corrected for it."
        yield on_nodes("warning", text, wrong, "Keep both by NTP, so that their logs line up with incidents.")
    else:
        yield CheckResult("ok", f"All are within {max(map(abs, offsets.values())):.1f} s of this host's.")


def _amount(offset_s: float) -> str:
    return duration(round(abs(offset_s)))


CHECK = clocks
