"""The `losses` report: GPU time lost to each cause."""

from collections.abc import Iterator, Mapping, Sequence

from stallscope_correlator.serving.reports.charts import Chart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.serving.reports.planning.failures import lost_work
from stallscope_correlator.serving.reports.planning.number_formats import count, money, percent
from stallscope_correlator.serving.reports.planning.queries import columns
from stallscope_correlator.serving.reports.planning.report import JOB_FILTERS, Report
from stallscope_correlator.serving.reports.planning.report_charts import TrendSeries, state_bars, trend
from stallscope_correlator.serving.reports.planning.runner import Row


class LossesReport(Report):
    name = "losses"
    question = "What would fixing each cause give back?"
    position = 4
    groupings = ("cause", "team", "user", "partition", "qos", "gpu_model", "cluster", "node", "job", "period")
    default_by = ("cause",)
    filters = JOB_FILTERS
    means_over = "measured"
    needs = (
        "GPU time that was measured and found lost. Imported jobs are not measured until `import-prometheus` has run"
    )
    depends_on_rules = True
    definitions = (
        "Each gain is an upper bound: the next bottleneck may lie just behind this one.",
        "“Lost GPUs” is how many more GPUs, working throughout, would make up for the loss.",
        "Chronic waiting has a known cause but no part at fault, so it counts as the job's.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {"whole": columns([each for each in by if each != "cause"])}

    def findings(self) -> Iterator[str]:
        total, causes = self.total, self.grouped(["cause"])
        if worst := next((row for row in causes if row["blame"] != "unexplained"), None):
            yield f"The largest known cause is {worst['cause']}: fixing it would give back up to {self._gain(worst)}."
        yield f"In all, {self._gain(total)} were lost, which is {percent(total['of_measured_pct'])} of measured time."
        states = self.context.states
        infrastructure, own, unexplained = (
            percent(sum(row["gpu_hours"] for row in states if row["blame"] == blame), total["lost_gpu_hours"])
            for blame in ("infrastructure", "job", "unexplained")
        )
        yield f"Of that, the infrastructure caused {infrastructure} and the jobs {own}; {unexplained} is unexplained."
        if underused := sum(row["gpu_hours"] for row in states if row["state"] == "underused"):
            yield f"Apart from these, {figure(underused)} GPU-hours were underused: see the waste report."
        yield from lost_work(self.context)

    def coverage(self) -> str:
        return f"{percent(self.total['coverage_pct'])} of allocated GPU time was measured. Losses count only there."

    def charts(self) -> Iterator[Chart]:
        yield state_bars(self, "Lost time", "lost_gpu_hours", split="cause")
        stacks = [TrendSeries("lost_gpu_hours", cause, colour) for cause, colour in COLOURS.items()]
        yield trend(self, "Lost time", "GPUs", stacks, split="cause")

    def _gain(self, row: Row) -> str:
        gpus = "an unknown number of GPUs" if row["lost_gpus"] is None else count(row["lost_gpus"], "GPU")
        cost = "" if row["lost_cost"] is None else f", {money(row['lost_cost'], self.settings.currency)}"
        return f"{figure(row['lost_gpu_hours'])} GPU-hours ({gpus}{cost})"


REPORT = LossesReport
