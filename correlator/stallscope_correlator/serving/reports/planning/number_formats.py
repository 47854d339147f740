"""Formats durations, shares, counts and money for sentences."""

from datetime import datetime

from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.planning.runner import Row
from stallscope_correlator.serving.reports.terminal import duration

_PERIODS = {"minute": "%Y-%m-%d %H:%M", "hour": "%Y-%m-%d %H:%M", "month": "%Y-%m", "year": "%Y"}


def length(seconds: float) -> str:
    return f"{seconds / 86_400:,.1f} days" if seconds >= 2 * 86_400 else duration(seconds)


def percent(part: float | None, whole: float | None = 100) -> str:
    """Only none reads 0%, and only all reads 100%."""
    if part is None or not whole:
        return "an unknown share"
    share = round(100 * part / whole, 6)
    return f"{share:,.0f}%" if share == 0 or share >= 100 else f"{min(max(share, 0.1), 99.9):.1f}%"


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
