"""A chart of horizontal stacked bars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stallscope_correlator.serving.reports.charts.axes import figure, value_ticks
from stallscope_correlator.serving.reports.html import render

MOST_BARS = 24


@dataclass(frozen=True)
class Bar:
    label: str
    parts: Mapping[str, float | None]
    """A bar whose parts are all None says that it was not measured."""
    limit: float | None = None
    """Drawn as a stroke across the bar."""
    note: str | None = None
    """Stands beside the bar, in place of its total."""

    @property
    def total(self) -> float | None:
        known = [value for value in self.parts.values() if value is not None]
        return sum(known) if known else None

    @property
    def words(self) -> str:
        if self.note or self.total is None:
            return self.note or "not measured"
        return f"{figure(self.total)} of {figure(self.limit)}" if self.limit else figure(self.total)


@dataclass(frozen=True)
class BarChart:
    title: str
    unit: str
    bars: Sequence[Bar]
    """Only the first `MOST_BARS` are drawn, and the chart says so."""
    colours: Mapping[str, str]
    """For each part, in the order of stacking."""
    limit_name: str = "limit"

    def __html__(self) -> str:
        shown = self.bars[:MOST_BARS]
        highest = max((max(bar.total or 0, bar.limit or 0) for bar in shown), default=0)
        legend = {name: colour for name, colour in self.colours.items() if any(bar.parts.get(name) for bar in shown)}
        return render(
            "bar_chart.html", chart=self, bars=shown, legend=legend, ticks=value_ticks(highest), figure=figure
        )
