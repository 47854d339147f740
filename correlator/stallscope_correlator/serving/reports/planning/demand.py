"""The `demand` report: running and queued GPUs against those in service."""

from collections.abc import Iterator, Mapping, Sequence

from stallscope_correlator.serving.reports.charts import Chart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import CAPACITY_COLOURS, SERIES
from stallscope_correlator.serving.reports.planning.number_formats import percent
from stallscope_correlator.serving.reports.planning.queries import columns
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.report_charts import TrendSeries, trend


class DemandReport(Report):
    name = "demand"
    question = "Is demand outgrowing the cluster?"
    position = 6
    groupings = ("period", "gpu_model", "cluster")
    default_by = ("period",)
    filters = ("cluster",)
    needs = "GPU jobs, from a scheduler or from `stallscope import-jobs`"
    definitions = (
        "Demand is the GPUs that jobs hold plus those that waiting jobs ask for, unless they are on hold or wait "
        "for another job. Once a job has started, all of its wait counts. Figures are means over time.",
        "“Time short” is the share of time in which demand passed the GPUs that were in service.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {"fleet": columns([each for each in by if each != "period"])}

    def findings(self) -> Iterator[str]:
        total = self.total
        mean, peak = figure(total["demand_gpus"]), figure(total["peak_demand_gpus"])
        against = "" if total["available_gpus"] is None else f", against {figure(total['available_gpus'])} in service"
        yield f"Running and queued jobs wanted {mean} GPUs on average and {peak} at the peak{against}."
        if total["time_short_pct"] is not None:
            yield f"They wanted more than there were for {percent(total['time_short_pct'])} of the time."

    def coverage(self) -> str:
        return f"The installed GPUs are known for {percent(self.total['coverage_pct'])} of the range."

    def charts(self) -> Iterator[Chart]:
        stacks = [
            TrendSeries("running_gpus", "running", CAPACITY_COLOURS["allocated"]),
            TrendSeries("queued_gpus", "queued", SERIES[1]),
        ]
        lines = [
            TrendSeries("available_gpus", "in service", "currentColor"),
            TrendSeries("installed_gpus", "installed", "currentColor", dashed=True),
        ]
        yield trend(self, "Demand against capacity", "GPUs", stacks, lines)


REPORT = DemandReport
