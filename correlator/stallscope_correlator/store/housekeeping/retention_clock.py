"""The time that age counts up to. A leap of the rows' time may be a wrong clock, so it is not believed at once."""

from stallscope_collector.clock import HOUR
from stallscope_correlator.store.manifest import RetentionClock

SHORTEST_LEAP_S = HOUR


def turned_to(calendar: RetentionClock, today: int, doubt_s: float) -> RetentionClock:
    """A leap is forgotten when `doubt_s` have passed since, or when the clock has come most of the way back."""
    leaps = tuple((start, end) for start, end in calendar.leaps if (start + end) / 2 < today < end + doubt_s)
    has_leapt = 0 < calendar.today < today - SHORTEST_LEAP_S
    return RetentionClock(today, (*leaps, (calendar.today, today)) if has_leapt else leaps)


def believed(calendar: RetentionClock) -> int:
    return calendar.today - sum(end - start for start, end in calendar.leaps)
