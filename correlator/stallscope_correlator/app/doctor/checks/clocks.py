"""Checks the clocks of the nodes and of this host, and whether stored data is dated ahead of this host's."""

from collections.abc import Iterator
from statistics import median

from stallscope_collector.clock import STEP_S
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, UncheckedError, on_nodes
from stallscope_correlator.incidents.alerts.wording import clock, duration
from stallscope_correlator.store import clock_rewind
from stallscope_correlator.store.schemas import TELEMETRY

TOLERATED_S = 2
FEWEST_NODES_TO_JUDGE_BY = 3


def clocks(installation: Installation) -> Iterator[CheckResult]:
    yield from _dated_ahead(installation)
    known = (agent for agent in installation.agents if agent["clock_offset_ms"] is not None)
    if not (offsets := {agent["node"]: agent["clock_offset_ms"] / 1000 for agent in known}):
        raise UncheckedError("No agent has measured its clock yet.")
    common = median(offsets.values()) if len(offsets) >= FEWEST_NODES_TO_JUDGE_BY else 0
    if abs(common) > TOLERATED_S:
        text = f"This host's clock is {_amount(common)} {'ahead of' if common > 0 else 'behind'} most nodes'."
        yield CheckResult("problem", text, "Keep it by NTP. Until then jobs are booked at the wrong times.")
    elif wrong := {node: offset for node, offset in offsets.items() if abs(offset) > TOLERATED_S}:
        text = f"the clock is up to {_amount(max(wrong.values(), key=abs))} off this host's. Rows are corrected for it."
        yield on_nodes("warning", text, wrong, "Keep both by NTP, so that their logs line up with incidents.")
    else:
        yield CheckResult("ok", f"All are within {max(map(abs, offsets.values())):.1f} s of this host's.")


def _dated_ahead(installation: Installation) -> Iterator[CheckResult]:
    manifest, ahead = installation.snapshot.manifest, installation.now + STEP_S
    if (reached := clock_rewind.furthest(manifest)) > ahead:
        text = f"Work has reached {clock(reached)}, which is ahead of this host's clock. Nothing new is analysed."
        fix = "Set the clock right, and start the correlator. It then goes on from the clock's time, or logs why not."
        yield CheckResult("problem", text, fix)
    elif (newest := max((each.last for each in manifest.files.spans(*TELEMETRY)), default=0)) > ahead:
        text = f"Some telemetry is dated up to {clock(newest)}, so this host's clock was ahead, or is now behind."
        yield CheckResult("warning", text, "Keep it by NTP. Those rows keep their dates, and work goes on.")


def _amount(offset_s: float) -> str:
    return duration(round(abs(offset_s)))


CHECK = clocks
