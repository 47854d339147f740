"""A range of time, and its hours, days and months by one zone's calendar."""

import calendar
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from stallscope_collector.errors import UserError

UNIT_SECONDS = {
    "minute": 60,
    "hour": 3600,
    "day": 86_400,
    "week": 7 * 86_400,
    "month": 2_629_746,
    "quarter": 3 * 2_629_746,
    "year": 12 * 2_629_746,
}
"""On average. Days and all longer units follow the calendar."""
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
MOST_PERIODS = 10_000


@dataclass(frozen=True)
class Range:
    """From `since` up to, but not including, `until`. Both are in UTC."""

    since: datetime
    until: datetime
    zone: tzinfo

    def __str__(self) -> str:
        return f"{self.local(self.since)} to {self.local(self.until)} ({self.zone})"

    @property
    def seconds(self) -> float:
        return (self.until - self.since).total_seconds()

    def local(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M:%S}".removesuffix(":00")

    def unit_for(self, most_periods: int) -> str:
        return next((unit for unit, length in UNIT_SECONDS.items() if self.seconds <= length * most_periods), "year")

    def edges(self, unit: str) -> list[datetime]:
        """Where each period begins, and the last one ends. The first and the last may be cut short."""
        if self.seconds > UNIT_SECONDS[unit] * MOST_PERIODS:
            raise UserError(f"{self} holds more than {MOST_PERIODS:,} {unit}s: group by a longer period")
        edges, edge = [self.since], start_of(unit, self.since.astimezone(self.zone))
        while (edge := shifted(edge, unit, 1)) < self.until:
            edges.append(edge.astimezone(UTC))
        return [*edges, self.until]


def start_of(unit: str, moment: datetime) -> datetime:
    """A week begins on Monday."""
    minute = moment.replace(second=0, microsecond=0)
    midnight = minute.replace(hour=0, minute=0, fold=0)
    if months := _MONTHS.get(unit):
        return midnight.replace(month=(moment.month - 1) // months * months + 1, day=1)
    monday = midnight - timedelta(days=moment.weekday())
    return {"minute": minute, "hour": minute.replace(minute=0), "day": midnight, "week": monday}[unit]


def shifted(moment: datetime, unit: str, count: int) -> datetime:
    """A day later is the same time on the clock, even if the clocks changed. An hour later is 3,600 s."""
    if months := _MONTHS.get(unit):
        year, month = divmod(moment.year * 12 + moment.month - 1 + count * months, 12)
        day = min(moment.day, calendar.monthrange(year, month + 1)[1])
        return moment.replace(year=year, month=month + 1, day=day)
    length = timedelta(seconds=UNIT_SECONDS[unit] * count)
    return moment + length if unit in ("day", "week") else (moment.astimezone(UTC) + length).astimezone(moment.tzinfo)
