"""A GPU runs slower from heat."""

from msgspec.structs import replace

from stallscope_correlator.analysis.attribution.causes import Finding, Trail
from stallscope_correlator.analysis.attribution.window import Window

HOT_C = 83
"""Data-centre GPUs begin to shed clock between about 83 and 90 degrees."""


def slowed_by_heat(window: Window) -> Finding | None:
    """Heat costs nothing until the clock falls."""
    signals = window.signals
    reported = signals.thermal_slowdown.now >= 0.3
    no_other_reason = not signals.thermal_slowdown.measured or signals.hardware_slowdown.now >= 0.3
    if not window.clock_fell or not (reported or (no_other_reason and signals.temperature_c.now >= HOT_C)):
        return None
    gpu = window.place("slowest_gpu")
    evidence = [
        *(signals.thermal_slowdown.describe(f"time in thermal slowdown, {gpu}", "{:.0%}") if reported else []),
        *signals.temperature_c.describe("temperature", "{:.0f} °C"),
        *signals.clock_mhz.describe("SM clock", "{:,.0f} MHz"),
    ]
    trail = Trail("gpus", "hot", ("rack", "cooling_loop"))
    return Finding("thermal", 0.95 if reported else 0.65, f"{gpu} is slowed by heat", evidence, gpu, trail=trail)


def hot_all_along(window: Window) -> Finding | None:
    finding = slowed_by_heat(window)
    return finding and replace(finding, loss=window.slow_clock_costs)


RULES = (slowed_by_heat,)
STANDING = (hot_all_along,)
