"""A GPU runs slower from a power brake or a lowered limit. The power cap under full load is normal."""

from msgspec.structs import replace

from stallscope_correlator.analysis.attribution.causes import INFERRED_S, Finding, Trail, thermal
from stallscope_correlator.analysis.attribution.window import Window

SUPPLIES = "rack", "feed"


def brake(window: Window) -> Finding | None:
    signals = window.signals
    if signals.power_brake.now >= 0.3:
        evidence = signals.power_brake.describe("time under the power brake", "{:.0%}")
        return _slowed(window, 0.96, "is slowed by the power brake", evidence)
    if signals.hardware_slowdown.now >= 0.3:
        # The hardware slows the clock for heat or for power. Heat, if there is any, outranks this.
        evidence = signals.hardware_slowdown.describe("time in hardware slowdown", "{:.0%}")
        return _slowed(window, 0.55, "is slowed by its power protection", evidence)
    return None


def lowered_limit(window: Window) -> Finding | None:
    signals = window.signals
    lowered = signals.power_limit_w.ratio <= 0.95 or signals.limit_lag.rise >= 0.05
    if not lowered or signals.power_capped.now < 0.3:
        return None
    evidence = signals.power_limit_w.describe("power limit", "{:,.0f} W")
    return _slowed(window, 0.93, "has a lowered power limit", evidence, gauge="limited")


def slow_and_cool(window: Window) -> Finding | None:
    """Where the driver's reasons are out of sight: what takes a busy GPU's clock, if heat does not, is power."""
    signals = window.signals
    if signals.power_capped.measured or not signals.temperature_c.now < thermal.HOT_C - 5 or window.starved:
        return None
    if not signals.clock_mhz.ratio <= min(0.85, 1 - window.loss / 2):
        return None
    evidence = signals.temperature_c.describe("temperature", "{:.0f} °C")
    finding = _slowed(window, 0.55, "is slowed, and not by heat", evidence)
    trail = Trail("gpus", "slow", SUPPLIES, normal=1 - signals.clock_share.normal)
    return finding and replace(finding, trail=trail, shortest_s=INFERRED_S)


def _slowed(window: Window, score: float, how: str, evidence: list[str], gauge: str = "braked") -> Finding | None:
    gpu, clock = window.place("slowest_gpu"), window.signals.clock_mhz.describe("SM clock", "{:,.0f} MHz")
    trail = Trail("gpus", gauge, SUPPLIES)
    return Finding("power", score, f"{gpu} {how}", evidence + clock, gpu, trail=trail) if window.clock_fell else None


def held_back_all_along(window: Window) -> Finding | None:
    finding = brake(window) or lowered_limit(window)
    return finding and replace(finding, loss=window.slow_clock_costs)


RULES = brake, lowered_limit, slow_and_cool
STANDING = (held_back_all_along,)
