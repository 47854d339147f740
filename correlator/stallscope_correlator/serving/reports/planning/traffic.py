"""The base class of the `storage` and `fabric` reports."""

from collections.abc import Iterator
from typing import ClassVar

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import HIGHEST, USUAL
from stallscope_correlator.serving.reports.planning.number_formats import percent, slot_name
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.runner import Row
from stallscope_correlator.serving.reports.planning.tables import UNITS

SUSTAINED, PEAK = "sustained", "up to the peak"


class TrafficReport(Report):
    rate: ClassVar[str]
    """How the names of its columns of rates end."""
    unrated: ClassVar[str]
    """How to give a rating."""

    def findings(self) -> Iterator[str]:
        busiest = self._parts[0]
        sustained, peak, rated = (busiest[f"{which}_{self.rate}"] for which in ("sustained", "peak", "rated"))
        if rated is None:
            load = f"{figure(sustained)} {self._unit} sustained and {figure(peak)} at the peak"
            yield f"The busiest is {self._name(busiest)}, with {load}."
            yield f"No rating is known: {self.unrated}."
        else:
            yield (
                f"The fullest is {self._name(busiest)}, at {percent(busiest['sustained_pct'])} of its "
                f"{figure(rated)} {self._unit} sustained and {percent(busiest['peak_pct'])} at the peak."
            )

    @property
    def total(self) -> Row:
        return self.sums(f"mean_{self.rate}", f"rated_{self.rate}")

    def coverage(self) -> str:
        time = percent(sum(row["coverage_pct"] for row in self._parts) / len(self._parts))
        return (
            f"These were read for {time} of the range. A peak is the mean of the busiest {slot_name(self._parts[0])}. "
            "Traffic of nodes without an agent is missing."
        )

    def charts(self) -> Iterator[Chart]:
        bars = [self._bar(row) for row in self._parts]
        yield BarChart("Traffic", self._unit, bars, {SUSTAINED: USUAL, PEAK: HIGHEST}, "rating")

    @property
    def _parts(self) -> list[Row]:
        return self.grouped(self.always_by)

    @property
    def _unit(self) -> str:
        return UNITS[f"_{self.rate}"]

    def _name(self, row: Row) -> str:
        return " · ".join(self.label(row, column) for column in self.always_by)

    def _bar(self, row: Row) -> Bar:
        sustained, peak, rated = (row[f"{which}_{self.rate}"] for which in ("sustained", "peak", "rated"))
        return Bar(self._name(row), {SUSTAINED: sustained, PEAK: peak - sustained}, rated)
