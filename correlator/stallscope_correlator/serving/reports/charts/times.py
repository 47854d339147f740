"""A chart of lines, stacked columns and shaded regions on one time axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from stallscope_correlator.serving.reports.charts.axes import figure, time_ticks, value_ticks
from stallscope_correlator.serving.reports.html import render

LEFT, RIGHT, TOP, BOTTOM_MARGIN = 64, 976, 18, 24


class ChartSeries(NamedTuple):
    name: str
    colour: str
    values: Sequence[float | None]
    """One for each interval. None leaves a gap."""
    dashed: bool = False


class Region(NamedTuple):
    """A shaded stretch of time. One without length is a mark."""

    name: str
    colour: str
    start: float
    end: float


@dataclass(frozen=True)
class TimeChart:
    title: str
    unit: str
    edges: Sequence[float]
    """Unix seconds. A series' first value holds from the first edge to the second, and so on."""
    lines: Sequence[ChartSeries] = ()
    stacks: Sequence[ChartSeries] = ()
    regions: Sequence[Region] = ()
    zone: tzinfo = UTC
    height: int = 240

    def __html__(self) -> str:
        return render("time_chart.html", chart=self, plot=_Plot(self), figure=figure)


class _Plot:
    """A chart's values, as places in its picture."""

    def __init__(self, chart: TimeChart) -> None:
        self._chart, self._first, self._last = chart, chart.edges[0], chart.edges[-1]
        self.left, self.right, self.top, self.bottom = LEFT, RIGHT, TOP, chart.height - BOTTOM_MARGIN
        stacked = (sum(filter(None, values)) for values in zip(*(each.values for each in chart.stacks), strict=True))
        self.value_ticks = value_ticks(max([0, *stacked, *(v for line in chart.lines for v in line.values if v)]))
        self.time_ticks = time_ticks(self._first, self._last, chart.zone)
        self.regions = [each for each in chart.regions if each.end >= self._first and each.start <= self._last]
        self.is_empty = all(value is None for each in (*chart.lines, *chart.stacks) for value in each.values)

    def x(self, time: float) -> float:
        share = (time - self._first) / (self._last - self._first)
        return round(self.left + min(1.0, max(0.0, share)) * (self.right - self.left), 1)

    def y(self, value: float) -> float:
        return round(self.bottom - value / self.value_ticks[-1] * (self.bottom - self.top), 1)

    def steps(self, line: ChartSeries) -> str:
        path, joined = [], False
        for (start, end), value in zip(self._intervals(), line.values, strict=True):
            if value is not None:
                path.append(f"{'L' if joined else 'M'}{self.x(start)} {self.y(value)}H{self.x(end)}")
            joined = value is not None
        return "".join(path)

    def blocks(self) -> Iterator[tuple[str, ChartSeries, str]]:
        """Each block of each column: its outline, its series, and the words for a pointer that rests on it."""
        for index, (start, end) in enumerate(self._intervals()):
            below, when = 0.0, f"{datetime.fromtimestamp(start, self._chart.zone):%Y-%m-%d %H:%M}"
            for stack in self._chart.stacks:
                if value := stack.values[index]:
                    outline = f"M{self.x(start)} {self.y(below)}H{self.x(end)}V{self.y(below + value)}H{self.x(start)}Z"
                    yield outline, stack, f"{when}, {stack.name}: {figure(value)} {self._chart.unit}"
                    below += value

    def _intervals(self) -> Iterator[tuple[float, float]]:
        return zip(self._chart.edges, self._chart.edges[1:], strict=False)
