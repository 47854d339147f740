"""The `waits` report: how long jobs queue."""

from collections.abc import Iterator, Mapping, Sequence

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import HIGHEST, USUAL
from stallscope_correlator.serving.reports.planning.capacity import CapacityReport
from stallscope_correlator.serving.reports.planning.number_formats import count, length, percent
from stallscope_correlator.serving.reports.planning.queries import Sql
from stallscope_correlator.serving.reports.planning.report import JOB_FILTERS, Report
from stallscope_correlator.serving.reports.planning.runner import Row

MEDIAN, TAIL = "median", "up to the 95th percentile"


class WaitsReport(Report):
    name = "waits"
    question = "Who waits, and for what?"
    position = 8
    groupings = ("size", "gpu_model", "team", "user", "partition", "qos", "cluster", "period")
    default_by = ("size", "gpu_model")
    filters = JOB_FILTERS
    needs = "GPU jobs that were submitted in it, from a scheduler or from `stallscope import-jobs`"
    definitions = (
        "A wait runs from submission to start, and includes time on hold or behind a dependency.",
        "Jobs that never started or still wait are in no median. “Gave up after” is the median time for which the "
        "former waited, and “waiting for” is the commonest reason given for either.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {"size": Sql("min(min(gpus)) OVER (PARTITION BY size)" if "size" in by else "NULL::INT")}

    def findings(self) -> Iterator[str]:
        total = self.total
        if total["median_wait_s"] is None:
            yield f"No wait is known for any of {count(total['jobs'], 'job')}."
        else:
            median, tail = length(total["median_wait_s"]), length(total["p95_wait_s"])
            yield f"Half of the jobs that started did so within {median}, and 95% within {tail}."
        yield (
            f"Of {count(total['jobs'], 'job')}, {total['never_started']:,} never started "
            f"and {total['still_waiting']:,} had not started when last seen."
        )
        if self.context.filters.keys() - set(CapacityReport.filters):
            return
        if (capacity := CapacityReport(self.context)).rows and (free := capacity.total["fragmented_gpu_hours"]):
            yield f"While jobs waited, {figure(free)} GPU-hours stood free."

    def coverage(self) -> str:
        return f"{percent(self.total['coverage_pct'])} of the jobs have a usable time of submission."

    def charts(self) -> Iterator[Chart]:
        if longest := max(row["p95_wait_s"] or 0 for row in self.rows):
            unit, seconds = ("hours", 3600) if longest > 7200 else ("minutes", 60)
            bars = [self._bar(row, seconds) for row in self.rows]
            yield BarChart("Wait before starting", unit, bars, {MEDIAN: USUAL, TAIL: HIGHEST})

    def _bar(self, row: Row, unit_s: int) -> Bar:
        if (median := row["median_wait_s"]) is None:
            return Bar(self.label(row), {}, note="no wait known" if row["started"] else "none started")
        parts = {MEDIAN: median / unit_s, TAIL: (row["p95_wait_s"] - median) / unit_s}
        return Bar(self.label(row), parts, note=length(row["p95_wait_s"]))


REPORT = WaitsReport
