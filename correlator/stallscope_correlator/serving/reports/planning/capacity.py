"""The `capacity` report: how installed GPU time was used."""

from collections.abc import Iterator

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import CAPACITY_COLOURS
from stallscope_correlator.serving.reports.planning.number_formats import percent
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.report_charts import TrendSeries, trend

PARTS = [TrendSeries(f"{name}_gpu_hours", name.replace("_", " "), colour) for name, colour in CAPACITY_COLOURS.items()]


class CapacityReport(Report):
    name = "capacity"
    question = "Where did the installed GPU-hours go?"
    position = 1
    groupings = ("gpu_model", "cluster", "node", "period")
    default_by = ("gpu_model",)
    filters = ("cluster",)
    needs = "nodes or jobs, from a scheduler, an agent or `stallscope import-jobs`"
    definitions = (
        "Unavailable GPUs were free on a node that was down, drained or in maintenance.",
        "Unallocated GPUs were reserved, fragmented (free while a GPU job of the cluster waited), or had no demand.",
        "Uncounted GPUs were on a node with a job whose record does not say how many it held.",
    )

    def findings(self) -> Iterator[str]:
        total = self.total
        if not (installed := total["installed_gpu_hours"]):
            yield f"Jobs held {figure(total['allocated_gpu_hours'])} GPU-hours. What was installed is not known."
            return
        shares = ", ".join(f"{percent(total[part.column], installed)} {part.name}" for part in PARTS[1:-1])
        if total["coverage_pct"] < 100:
            yield (
                f"Jobs held {figure(total['allocated_gpu_hours'])} GPU-hours and {figure(installed)} are known to have "
                "been installed, but not every job's nodes are known."
            )
            return
        held = percent(total["allocated_pct"])
        if uncounted := total["uncounted_gpu_hours"]:
            at_most = percent(total["allocated_gpu_hours"] + uncounted, installed)
            held = f"between {held} and {at_most}"
        yield f"Jobs held {held} of {figure(installed)} installed GPU-hours."
        yield f"The rest: {shares}."

    def coverage(self) -> str:
        if self.total["coverage_pct"] == 100:
            uncounted = " Some jobs' records do not say how many they held." * bool(self.total["uncounted_gpu_hours"])
            return "The installed GPUs are known wherever a job ran." + uncounted
        return (
            f"{percent(100 - self.total['coverage_pct'])} of allocated time was on nodes that are not named, or whose "
            "GPUs are not known. It counts as allocated only, so free time may be overstated by as much."
        )

    def charts(self) -> Iterator[Chart]:
        yield trend(self, "What GPUs were doing", "GPUs", PARTS)
        if len(self.rows) > 1 and "period" not in self.by:
            bars = [Bar(self.label(row), {part.name: row[part.column] for part in PARTS}) for row in self.rows]
            yield BarChart("Installed time", "GPU-hours", bars, {part.name: part.colour for part in PARTS})


REPORT = CapacityReport
