"""Draws a report's own rows as bars by state, or as a trend over time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart, ChartSeries, Region, TimeChart
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.serving.reports.periods import Range
from stallscope_correlator.serving.reports.planning import rules
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.runner import Row

PERIODS_IN_A_CHART = 130


class TrendSeries(NamedTuple):
    """A column, as a series of a trend."""

    column: str
    name: str
    colour: str
    dashed: bool = False
    only: Callable[[Row], bool] = bool
    """The rows that it shows."""


def trend_unit(span: Range) -> str:
    return span.unit_for(PERIODS_IN_A_CHART)


def state_bars(report: Report, title: str, column: str, split: str) -> Chart:
    """A bar of GPU-hours for each row, split by state."""
    parts: dict[str, dict[str, float]] = {report.label(row): defaultdict(float) for row in report.rows}
    for row in report.rows if split in report.by else report.figures([column], [*report.by, split]):
        parts[report.label(row)][row[split]] += row[column]
    return BarChart(title, "GPU-hours", [Bar(*each) for each in parts.items()], COLOURS)


def trend(
    report: Report,
    title: str,
    unit: str,
    stacks: Sequence[TrendSeries] = (),
    lines: Sequence[TrendSeries] = (),
    split: str = "",
) -> Chart:
    """The report's rows by period. With `split`, a series shows the rows that have its name in that column."""
    context, step = report.context, trend_unit(report.context.range)
    edges = context.range.edges(step)
    by = [*filter(None, ["period", split])]
    found = report.figures([each.column for each in (*stacks, *lines)], by, step) if split else report.grouped(by, step)
    rows = {(row["period"], row.get(split)): row for row in found}

    def value(each: TrendSeries, start: datetime, end: datetime) -> float | None:
        """GPU-hours become GPUs, so that a period with data for only a part does not look like a dip."""
        row = rows.get((start, each.name if split else None))
        amount: float | None = row[each.column] if row and each.only(row) else None
        if not (amount and each.column.endswith("_gpu_hours")):
            return amount
        seconds = context.seconds_with_data(report.means_over, replace(context.range, since=start, until=end))
        return amount * 3600 / seconds if seconds else None

    def series(each: TrendSeries) -> ChartSeries:
        return ChartSeries(each.name, each.colour, [value(each, *period) for period in pairwise(edges)], each.dashed)

    changes = rules.changes(context) if report.depends_on_rules else []
    marks = [Region(f"rules v{version}", "currentColor", at.timestamp(), at.timestamp()) for at, version in changes]
    times, zone = [edge.timestamp() for edge in edges], context.range.zone
    return TimeChart(f"{title}, by {step}", unit, times, [*map(series, lines)], [*map(series, stacks)], marks, zone)
