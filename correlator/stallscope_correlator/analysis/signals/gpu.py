"""Signals of GPUs: how much they compute, what holds their clocks down, and their faults."""

import polars as pl
from polars import col

from stallscope_correlator.analysis.signals.declaration import Signal, SignalGroup, per_second

FULL_SM_ACTIVITY = 0.9
"""What well-fed training reaches. Kernels never fill every SM all the time."""
SATURATED = 0.9
"""From this utilisation a kernel is always running, whether it computes or only waits."""
FEW_SMS, MOST_WAITING_SMS = 0.05, 0.3
"""A waiting collective spins on 2 to 32 SMs. On over a few, only idle memory and tensor cores tell it from work."""
UNUSED = 0.005
"""Polling a flag uses less of the memory bandwidth than this."""
UNDER_LOAD = 0.7
"""Above this share of its power limit a GPU is at work, even if its average lags behind a stop."""
HOT_C = 83
"""Data-centre GPUs begin to lower their clocks between 83 and 90 degrees."""
LOWERED_LIMIT, LOWERED_CLOCK = 0.95, 0.8
"""Shares of the rating. Some models ship with an application clock of 85 % of the top clock."""
CLOCK_BY_POWER = 0.6
"""Under a power cap, the clock grows with about this power of the limit."""
LANE_MIB_PER_S = 105
"""Twice this in PCIe's first generation. Each generation doubles it."""
EVENT_S = 20
"""After a fault, the other GPUs may take this long to run out of work."""

# NVML's reasons for a low clock.
_IDLE, _POWER_CAP, _HARDWARE_SLOWDOWN, _SYNC_BOOST, _HEAT, _BRAKE = 0x1, 0x4, 0x8, 0x10, 0x60, 0x80


def _reason(bits: int) -> pl.Expr:
    return col("clock_reasons") & bits > 0


def _true(condition: pl.Expr) -> pl.Expr:
    return condition.fill_null(False)


def prepared(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Add the columns that several signals use. A reading that the others contradict becomes null."""
    rated_w = pl.coalesce("default_power_limit_w", "max_power_limit_w", "power_limit_w")
    under_load = _true(col("power_w") > UNDER_LOAD * rated_w)
    no_activity = pl.coalesce("graphics_active_permille", "sm_active_permille", "tensor_active_permille") == 0
    is_stuck = _true(no_activity & (under_load | (col("utilisation_pct") >= 100 * SATURATED)))
    is_whole = ~_true(col("mig_enabled") == 1)

    def activity(name: str) -> pl.Expr:
        return pl.when(col("lost") == 1).then(0).when(is_whole & ~is_stuck).then(col(f"{name}_active_permille") / 1000)

    utilisation = pl.when(is_whole & ~(under_load & (col("utilisation_pct") == 0))).then(col("utilisation_pct") / 100)
    is_warm = col("temperature_c") >= HOT_C
    hot = pl.coalesce(_reason(_HEAT) | (_reason(_HARDWARE_SLOWDOWN) & _true(is_warm)), is_warm)
    at_limit = pl.coalesce(_reason(_POWER_CAP), col("power_w") >= LOWERED_LIMIT * col("power_limit_w"))
    clock, top = col("sm_clock_mhz"), col("max_sm_clock_mhz")
    any_reason = _reason(_IDLE | _POWER_CAP | _HARDWARE_SLOWDOWN | _SYNC_BOOST | _HEAT | _BRAKE)
    uncapped = pl.min_horizontal(top, clock * (rated_w / col("power_limit_w")) ** CLOCK_BY_POWER)
    only_waits = (col("sm") < FEW_SMS) | (
        ~_true(col("sm") > MOST_WAITING_SMS) & (col("dram") < UNUSED) & ~_true(col("tensor") >= UNUSED)
    )
    return (
        rows.with_columns(
            busy=pl.coalesce(activity("graphics"), utilisation),
            **{name: activity(name) for name in ("sm", "tensor", "dram")},
            rated_w=rated_w,
            hot=hot,
            braked=_reason(_BRAKE) | (_reason(_HARDWARE_SLOWDOWN) & ~hot),
            limited=at_limit & (col("power_limit_w") < LOWERED_LIMIT * rated_w),
            clock_set=~any_reason & (clock < LOWERED_CLOCK * top),
            unheld_clock=pl.when(at_limit).then(uncapped).otherwise(top),
        )
        .with_columns(
            computing=pl.when((col("busy") >= SATURATED) & only_waits)
            .then(0)
            .otherwise(pl.coalesce((col("sm") / FULL_SM_ACTIVITY).clip(0, 1), "busy")),
            held=pl.any_horizontal("hot", "braked", "limited", "clock_set").fill_null(False),
            pcie_mib=col("pcie_width") * LANE_MIB_PER_S * 2 ** col("pcie_generation"),
        )
        # An idle GPU lowers its clock and slows its PCIe link to save power.
        .with_columns(at_work=col("computing") >= FEW_SMS)
    )


def _at_work(value: pl.Expr) -> pl.Expr:
    return pl.when("at_work").then(value)


SERIES = {
    "computing": col("computing"),
    "activity": pl.coalesce("sm", "tensor"),
    "power": col("power_w"),
    "may_spin": pl.when(col("sm").is_null() & (col("busy") >= SATURATED)).then("computing").otherwise(0),
}
"""Kept by the second, to date the start and end of a stall. `may_spin` is what only power can tell from work."""

_VALUES = "power_w", "utilisation_pct", "temperature_c", "sm_clock_mhz", "sm_active_permille", "dram_active_permille"
_CHECKSUM = sum((col(name).fill_null(0) * 2**0.5 ** (place + 1) for place, name in enumerate(_VALUES)), pl.lit(0))

GPU = SignalGroup(
    "gpu",
    ("gpu",),
    "gpu",
    {
        "busy": Signal(col("busy"), "utilisation: {:.0%}", "mean"),
        "idle": Signal(1 - col("busy"), "idle time of its idlest GPU: {:.0%}"),
        "most_computing": Signal(col("computing")),
        "least_activity": Signal(SERIES["activity"], combine="min"),
        "sm": Signal(col("sm"), "SM activity: {:.0%}", "mean"),
        "tensor": Signal(col("tensor"), "tensor activity: {:.0%}", "mean"),
        "dram": Signal(col("dram"), combine="mean"),
        "tensor_work": Signal(col("tensor") * col("sm_clock_mhz") / col("max_sm_clock_mhz"), combine="mean"),
        "rated_w": Signal(col("rated_w"), combine="mean"),
        "reading_age_s": Signal(col("activity_age_ms").fill_null(0) / 1000, combine="mean"),
        "scrape_s": Signal(col("interval_ms").fill_null(0) / 1000),
        "clock": Signal(_at_work(col("sm_clock_mhz")), "SM clock: {:,.0f} MHz", "min"),
        "free_clock": Signal(_at_work(pl.when("held").then("unheld_clock").otherwise("sm_clock_mhz")), combine="mean"),
        "held_clock": Signal(_at_work(pl.when("held").then("sm_clock_mhz")), combine="min"),
        "held_computing": Signal(col("held") * col("computing"), combine="mean"),
        "reasons_read": Signal(col("clock_reasons") * 0 + 1),
        "hot": Signal(_at_work(col("hot")), "time in thermal slowdown: {:.0%}"),
        "braked": Signal(_at_work(col("braked")), "time under the power brake: {:.0%}"),
        "limited": Signal(_at_work(col("limited"))),
        "clock_set": Signal(_at_work(col("clock_set"))),
        "temperature": Signal(col("temperature_c"), "temperature: {:.0f} °C"),
        "power_limit": Signal(col("power_limit_w"), "power limit: {:,.0f} W", "min"),
        "lost": Signal(col("lost")),
        "corrected_errors": Signal(
            col("ecc_corrected") * 1000 / col("interval_ms").fill_null(1000), "corrected memory errors: {:,.0f}/s"
        ),
        "pcie_mib": Signal(_at_work(col("pcie_mib")), "capacity of its PCIe link: {:,.0f} MiB/s", "min"),
        "pcie_load": Signal(
            _at_work(pl.max_horizontal("pcie_rx_mib_per_s", "pcie_tx_mib_per_s") / col("pcie_mib")),
            "load on that link: {:.0%}",
        ),
        "nvlink_mib": Signal(col("nvlink_tx_mib_per_s")),
    },
)

CHECKSUM = SignalGroup("gpu", ("gpu",), "gpu", {"checksum": Signal(_CHECKSUM)}, rows=col("power_w").is_not_null())
"""The same in every block while a sensor is frozen. A live GPU's power is never quite steady."""

IS_RECENT = col("age_ms").fill_null(0) < 1000 * EVENT_S
"""What was in the kernel's log before the agent started belongs to earlier jobs."""
_IS_FAULT = IS_RECENT & (col("layer") == "hardware") & (col("severity") == "critical")

GROUPS = (
    GPU,
    SignalGroup(
        "gpu",
        ("gpu",),
        "gpu",
        {"uncorrected_errors": Signal(pl.lit(1))},
        rows=col("ecc_uncorrected") > 0,
        valid_s=EVENT_S,
    ),
    SignalGroup(
        "gpu_counters",
        ("gpu",),
        "gpu",
        {
            "nvlinks_down": Signal(col("nvlinks") - col("nvlinks_up"), "NVLinks that are down: {:.0f}"),
            "fewest_nvlinks_down": Signal(col("nvlinks") - col("nvlinks_up"), combine="min"),
            "gpu_link_errors": Signal(
                per_second(pl.sum_horizontal("pcie_replays", "nvlink_errors")),
                "PCIe replays and NVLink errors: {:,.0f}/s",
            ),
        },
        valid_s=10,
    ),
    SignalGroup(
        "gpu_info",
        ("gpu",),
        "gpu",
        {"pcie_rated_mib": Signal(col("max_pcie_width") * LANE_MIB_PER_S * 2 ** col("max_pcie_generation"), "", "min")},
        valid_s=65,
    ),
    SignalGroup(
        "event", ("gpu",), "gpu", {"gpu_fault": Signal(pl.lit(1))}, _IS_FAULT & col("gpu").is_not_null(), EVENT_S
    ),
    SignalGroup(
        "event", ("node",), "node", {"nvswitch_fault": Signal(pl.lit(1))}, _IS_FAULT & (col("kind") == "sxid"), EVENT_S
    ),
)
