"""Draws a job's progress over time in a terminal, as a bar chart with its stalls named below."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

from rich.text import Text

from stallscope_correlator.serving.reports.attempts import IS_THE_ATTEMPT, FoundAttempt
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.store.database import Connection

EIGHTHS = " ▁▂▃▄▅▆▇█"
AXIS = ("normal ┤", "       │", "       │", "     0 ┤")
MARGIN = " " * len(AXIS[0])
WIDEST = 110
LABEL_EVERY = 18
# Seconds, or minutes for a job that has none: one that was imported, or has outlived its raw rows.
MOMENTS = f"""
    WITH fine AS (SELECT time, state, progress, 1 AS seconds FROM timeline WHERE {IS_THE_ATTEMPT})
    FROM fine UNION ALL
    SELECT time, state, progress, 60 FROM stored.timeline_minutes WHERE {IS_THE_ATTEMPT} AND NOT EXISTS (FROM fine)"""


class Cell(NamedTuple):
    state: str = "unmeasured"
    progress: float = 0


def draw(views: Connection, attempt: FoundAttempt, first: int, last: int, width: int, finest_s: int = 1) -> Text:
    step = math.ceil((last - first) / max(10, min(width, WIDEST) - len(MARGIN)) / finest_s) * finest_s
    rows = views.execute(
        f"""SELECT (epoch(time)::BIGINT - $first) // $step AS cell, mode(state ORDER BY time),
            -- A job's first seconds of work are what its normal is taken from.
            avg(coalesce(progress, (state IN ('working', 'underused'))::INT))
        FROM ({MOMENTS}) GROUP BY cell""",
        attempt.key | {"first": first, "step": step},
    ).fetchall()
    measured = {index: Cell(state, progress) for index, state, progress in rows}
    cells = [measured.get(index, Cell()) for index in range(math.ceil((last - first) / step))]
    lines = [*_bars(cells), _states(cells), Text(MARGIN + _times(first, step, len(cells)), "dim")]
    return Text("\n", no_wrap=True).join(lines)


def _bars(cells: list[Cell]) -> Iterator[Text]:
    for floor, label in zip(reversed(range(len(AXIS))), AXIS, strict=True):
        line = Text.assemble((label, "dim"))
        for state, progress in cells:
            eighths = min(8, max(0 if floor else 1, round((progress * len(AXIS) - floor) * 8)))
            line.append("·" if state == "unmeasured" else EIGHTHS[eighths], COLOURS.get(state, ""))
        yield line


def _states(cells: list[Cell]) -> Text:
    """Each stretch has its name, or as much of it as fits, so that the chart reads without colour."""
    line = Text(MARGIN)
    for state, stretch in groupby(cell.state for cell in cells):
        length = len(list(stretch))
        is_named = state != "working" and (state != "underused" or length >= len(state))
        line.append(state[:length].center(length, "─") if is_named else " " * length, COLOURS.get(state, ""))
    return line


def _times(first: int, step: int, cells: int) -> str:
    style = "%H:%M:%S" if step * cells < 86_400 else "%m-%d %H:%M"
    moments = (datetime.fromtimestamp(first + step * cell, UTC) for cell in range(0, max(1, cells - 11), LABEL_EVERY))
    return "".join(f"└{moment:{style}}".ljust(LABEL_EVERY) for moment in moments).rstrip()
