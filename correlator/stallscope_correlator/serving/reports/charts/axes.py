"""Chooses and labels the ticks of axes."""

import math
from datetime import datetime, timedelta, tzinfo

from stallscope_collector.clock import DAY, HOUR, MINUTE

MOST_TIME_TICKS = 9
_CLOCK_STEPS = (1, 5, 15, 30, *(MINUTE * n for n in (1, 2, 5, 10, 15, 30)), *(HOUR * n for n in (1, 2, 3, 6, 12)))
_DAY_STEPS = tuple(DAY * n for n in (1, 2, 7, 14))


def figure(value: float) -> str:
    """Three digits that matter, or every whole one. Only zero reads as zero."""
    decimals = min(6, max(0, 2 - math.floor(math.log10(abs(value))))) if value else 0
    written = f"{value:,.{decimals}f}"
    return written.rstrip("0").rstrip(".") if decimals else written


def value_ticks(highest: float) -> list[float]:
    """Round values from zero to the first that reaches `highest`."""
    if highest <= 0:
        return [0, 1]
    power = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(power * each for each in (1, 2, 2.5, 5, 10) if power * each * 5 >= highest * 0.999)
    return [step * index for index in range(math.ceil(highest * 0.999 / step) + 1)]


def time_ticks(first: float, last: float, zone: tzinfo) -> dict[float, str]:
    """Round moments by the zone's own clock and calendar, as Unix seconds."""
    start, least = datetime.fromtimestamp(first, zone), (last - first) / MOST_TIME_TICKS
    midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
    if step := next((each for each in (*_CLOCK_STEPS, *_DAY_STEPS) if each >= least), None):
        passed = int((start - midnight).total_seconds()) // step
        moments = [midnight + timedelta(seconds=step * (passed + n)) for n in range(2 * MOST_TIME_TICKS)]
        labels = [_label(moment, step) for moment in moments]
    else:
        months = math.ceil(least / (30 * DAY))
        counts = (start.year * 12 + start.month - 1 + months * n for n in range(MOST_TIME_TICKS + 2))
        moments = [midnight.replace(year=count // 12, month=count % 12 + 1, day=1) for count in counts]
        labels = [f"{moment:%b %Y}" for moment in moments]
    ticks = {moment.timestamp(): label for moment, label in zip(moments, labels, strict=True)}
    return {time: label for time, label in ticks.items() if first <= time <= last}


def _label(moment: datetime, step: int) -> str:
    if step >= DAY or (step >= MINUTE and moment.hour == moment.minute == 0):
        return f"{moment.day} {moment:%b}"
    return f"{moment:%H:%M}" if step >= MINUTE else f"{moment:%H:%M:%S}"
