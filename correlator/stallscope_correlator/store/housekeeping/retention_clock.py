"""The clock by which retention measures age. A forward jump may be a wrong clock, so it is not counted at once."""

from stallscope_collector.clock import HOUR
from stallscope_correlator.store.manifest import RetentionClock

SHORTEST_JUMP_S = HOUR


def advanced_to(calendar: RetentionClock, today: int, distrust_s: float) -> RetentionClock:
    """A jump is forgotten when `distrust_s` have passed since, or when the clock has come most of the way back."""
    leaps = tuple((start, end) for start, end in calendar.leaps if (start + end) / 2 < today < end + distrust_s)
    has_jumped = 0 < calendar.today < today - SHORTEST_JUMP_S
    return RetentionClock(today, (*leaps, (calendar.today, today)) if has_jumped else leaps)


def trusted_time(calendar: RetentionClock) -> int:
    return calendar.today - sum(end - start for start, end in calendar.leaps)
