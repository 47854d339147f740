"""Turns the throttle counters of the MI300 and later, which count firmware ticks, into milliseconds."""

from collections.abc import Hashable

from stallscope_collector.sources.counters import Counters, Levels

TICKS = "accumulation_counter"
# These causes overlap in time, so each column takes the longest.
CAUSES = {
    "power_cap_ms": ("ppt_accumulated",),
    "software_thermal_ms": ("socket_thermal_accumulated", "hbm_thermal_accumulated", "vr_thermal_accumulated"),
    "hardware_thermal_ms": ("prochot_accumulated",),
}
ACCUMULATORS = (TICKS, *(name for names in CAUSES.values() for name in names))


def times(counters: Counters, gpu: Hashable, levels: Levels) -> dict[str, int | None]:
    """Columns of `gpu_counters`. There are none for a GPU without accumulators."""
    if not levels.get(TICKS):
        return {}
    grown = counters.increases(gpu, {name: levels.get(name) for name in ACCUMULATORS})
    ticks, interval_ms = grown[TICKS], grown["interval_ms"]
    columns = {"interval_ms": interval_ms}
    if ticks and interval_ms:
        for column, names in CAUSES.items():
            held = [value for name in names if (value := grown[name]) is not None and value <= ticks]
            columns[column] = round(interval_ms * max(held) / ticks) if held else None
    return columns
