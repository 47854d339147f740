"""What the reports on traffic share."""

from collections.abc import Iterator
from typing import ClassVar

from stallscope_correlator.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.reports.charts.axes import figure
from stallscope_correlator.reports.colours import SERIES
from stallscope_correlator.reports.planning import Report
from stallscope_correlator.reports.planning.figures import heading, percent, slot_name
from stallscope_correlator.reports.planning.study import Row

SUSTAINED, PEAK = "sustained", "up to the peak"


class Loads(Report):
    rate: ClassVar[str]
    """How the names of its columns of rates end."""
    unrated: ClassVar[str]
    """How to give a rating."""

    def findings(self) -> Iterator[str]:
        busiest = self._things[0]
        sustained, peak, rated = (busiest[f"{which}_{self.rate}"] for which in ("sustained", "peak", "rated"))
        load = f"{figure(sustained)} {self._unit} sustained and {figure(peak)} at the peak"
        if rated is None:
            yield f"The busiest is {self._name(busiest)}, with {load}. No rating is known: {self.unrated}."
        else:
            share = f"{percent(busiest['sustained_pct'])} and {percent(busiest['peak_pct'])}"
            yield f"Nearest its rating is {self._name(busiest)}, with {load}: {share} of {figure(rated)}."

    def coverage(self) -> str:
        time = percent(sum(row["coverage_pct"] for row in self._things) / len(self._things))
        return (
            f"These were read for {time} of the range. A peak is the mean of the busiest {slot_name(self._things[0])}. "
            "Traffic of nodes without an agent is missing."
        )

    def charts(self) -> Iterator[Chart]:
        yield BarChart(
            "Traffic", self._unit, [*map(self._bar, self._things)], {SUSTAINED: SERIES[0], PEAK: SERIES[5]}, "rating"
        )

    @property
    def _things(self) -> list[Row]:
        return self.grouped(self.always_by)

    @property
    def _unit(self) -> str:
        return heading(f"_{self.rate}", "")[1]

    def _name(self, row: Row) -> str:
        return " · ".join(self.label(row, column) for column in self.always_by)

    def _bar(self, row: Row) -> Bar:
        sustained, peak, rated = (row[f"{which}_{self.rate}"] for which in ("sustained", "peak", "rated"))
        return Bar(self._name(row), {SUSTAINED: sustained, PEAK: peak - sustained}, rated)
