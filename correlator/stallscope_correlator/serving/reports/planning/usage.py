"""The `usage` report: allocated GPU time by state, with its cost and energy."""

from collections.abc import Iterator, Mapping, Sequence

from stallscope_correlator.serving.reports.charts import Chart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.serving.reports.planning.number_formats import count, money, percent
from stallscope_correlator.serving.reports.planning.queries import Fragment
from stallscope_correlator.serving.reports.planning.report import JOB_FILTERS, Report
from stallscope_correlator.serving.reports.planning.report_charts import TrendSeries, state_bars, trend


class UsageReport(Report):
    name = "usage"
    question = "Who held GPUs, and did they use them?"
    position = 2
    groupings = ("team", "user", "partition", "qos", "gpu_model", "cluster", "job", "name", "array", "state", "period")
    default_by = ("team",)
    filters = JOB_FILTERS
    needs = "jobs that held GPUs, from a scheduler, an agent or `stallscope import-jobs`"
    depends_on_rules = True
    definitions = (
        "Underused is waiting that is the job's own way of working. Job losses are startup, checkpoint, cpu, memory, "
        "imbalance, and chronic waiting with no part at fault. Unexplained is hang, straggler and unknown.",
        "Infrastructure is storage, network, thermal, power and hardware. The charged cost leaves it out, and is "
        "multiplied by the factors of the job's partition and QOS.",
        "Utilisation is the time in which any kernel ran, even one that only waits, weighted by GPU time.",
        "Energy is the GPUs' own draw times the PUE, for the time in which it was read.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        snapshot = self.context.runner.snapshot
        with_readings = "state" not in by and any(map(snapshot.has, ("gpu", "gpu_minutes", "gpu_hours")))
        return {
            "pue": self.settings.pue,
            "resolution": self.context.resolution("gpu"),
            "readings": Fragment("activity" if with_readings else "no_activity"),
        }

    def findings(self) -> Iterator[str]:
        total, currency = self.total, self.settings.currency
        held = f"{count(total['jobs'], 'job')} held {figure(total['allocated_gpu_hours'])} GPU-hours"
        if measured := total["allocated_gpu_hours"] - total["unmeasured_gpu_hours"]:
            hours = {state: total[f"{state}_gpu_hours"] for state in ("working", "underused", "idle")}
            shares = (f"{percent(each, measured)} {state}" for state, each in hours.items() if each is not None)
            yield f"{held}. The time that was measured was {', '.join(shares)}."
        else:
            yield f"{held}. No agent measured whether they worked."
        if total["cost"] is not None:
            yield f"That cost {money(total['cost'], currency)}."
            if spared := total["infrastructure_cost"]:
                yield f"The infrastructure's losses cost {money(spared, currency)} of that, which is not charged."
            if self.settings.partition_factors or self.settings.qos_factors:
                yield f"With the factors of partitions and QOS, {money(total['charged_cost'], currency)} is charged."
        if total["unpriced_gpu_hours"]:
            yield f"{figure(total['unpriced_gpu_hours'])} GPU-hours have no price: give one for their model, or for *."
        if total["energy_kwh"] is not None:
            yield (
                f"The GPUs took {figure(total['energy_kwh'])} kWh at a PUE of {self.settings.pue:g}. "
                f"Their draw is known for {percent(total['energy_coverage_pct'])} of the time."
            )

    def caveats(self) -> Iterator[str]:
        yield from super().caveats()
        for column, factors in (("partition", self.settings.partition_factors), ("qos", self.settings.qos_factors)):
            if factors and (unused := factors.keys() - {row[column] for row in self.grouped([column])}):
                yield f"No job here has the {column} {' or '.join(sorted(unused))}, so that factor was not used."

    def coverage(self) -> str:
        return f"{percent(self.total['coverage_pct'])} of allocated GPU time was measured."

    def charts(self) -> Iterator[Chart]:
        if "period" not in self.by:
            yield state_bars(self, "Allocated time", "allocated_gpu_hours", split="state")
        stacks = [TrendSeries("allocated_gpu_hours", state, colour) for state, colour in COLOURS.items()]
        yield trend(self, "What allocated GPUs were doing", "GPUs", stacks, split="state")


REPORT = UsageReport
