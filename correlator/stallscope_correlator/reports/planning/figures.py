"""How figures and columns are written for people."""

from collections.abc import Sequence
from datetime import datetime

from stallscope_correlator.reports.charts.axes import figure
from stallscope_correlator.reports.planning.study import Row
from stallscope_correlator.reports.terminal import duration

UNKNOWN = "-"
_UNITS = {
    "_gpu_hours": "GPU-h",
    "_gpus": "GPUs",
    "_node_days": "node-days",
    "_gb_per_s": "GB/s",
    "_gbit_per_s": "Gbit/s",
    "_kwh": "kWh",
    "_kw": "kW",
    "_hours": "h",
    "_pct": "%",
    "_s": "",
}
_PERIODS = {"minute": "%Y-%m-%d %H:%M", "hour": "%Y-%m-%d %H:%M", "month": "%Y-%m", "year": "%Y"}


def heading(column: str, currency: str) -> tuple[str, str]:
    """A column's name and its unit."""
    suffix = next((suffix for suffix in _UNITS if column.endswith(suffix)), "")
    words = column.removesuffix(suffix).replace("_", " ").replace("gpu", "GPU")
    return words, currency if column.endswith("cost") else _UNITS.get(suffix, "")


def cells(column: str, values: Sequence[object]) -> list[str]:
    """Its figures have the same decimals, so that they line up. Only zero reads as zero."""
    largest = max((abs(value) for value in values if isinstance(value, float)), default=0)
    decimals = 0 if largest >= 10_000 else 1 if largest >= 10 or column.endswith("_pct") else 2 if largest >= 0.1 else 3

    def cell(value: object) -> str:
        if not isinstance(value, int | float):
            return UNKNOWN if value is None else str(value)
        if column.endswith("_s") and not column.endswith("_per_s"):
            return length(value)
        if isinstance(value, int) or value == 0:
            return f"{value:,.0f}"
        return f"<{10**-decimals:g}" if 0 < value < 10**-decimals / 2 else f"{value:,.{decimals}f}"

    return [*map(cell, values)]


def length(seconds: float) -> str:
    return f"{seconds / 86_400:,.1f} days" if seconds >= 2 * 86_400 else duration(seconds)


def percent(part: float | None, whole: float | None = 100) -> str:
    """Only none reads 0%, and only all reads 100%."""
    if part is None or not whole:
        return "an unknown share"
    share = round(100 * part / whole, 6)
    return f"{share:.0f}%" if share in (0, 100) else f"{min(max(share, 0.1), 99.9):.1f}%"


def count(number: float, thing: str, things: str = "") -> str:
    return f"{figure(number)} {thing if number == 1 else things or thing + 's'}"


def money(amount: float, currency: str) -> str:
    return f"{amount:,.{0 if amount >= 100 else 2}f} {currency}".strip()


def slot_name(row: Row) -> str:
    return "minute" if row["resolution_s"] == 60 else "hour"


def period_name(start: datetime, unit: str) -> str:
    if unit == "quarter":
        return f"{start.year}-Q{(start.month + 2) // 3}"
    return start.strftime(_PERIODS.get(unit, "%G-W%V" if unit == "week" else "%Y-%m-%d"))
