"""The `usage` report: allocated GPU time by state, with its cost and energy."""

from collections.abc import Iterator, Mapping, Sequence

from stallscope_correlator.serving.reports.charts import Chart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.serving.reports.planning import Report, TrendSeries
from stallscope_correlator.serving.reports.planning.number_formats import count, money, percent


class UsageReport(Report):
    name = "usage"
    question = "Who held GPUs, and did they use them?"
    position = 2
    groupings = ("team", "user", "partition", "gpu_model", "cluster", "job", "state", "period")
    default_by = ("team",)
    needs = "jobs that held GPUs, from a scheduler, an agent or `stallscope import-jobs`"
    depends_on_rules = True
    definitions = (
        "Job losses are startup, checkpoint, cpu, memory and imbalance. Infrastructure is storage, network, thermal, "
        "power and hardware, and is left out of the charged cost. Unexplained is hang, straggler and unknown.",
        "Utilisation is the time in which any kernel ran, even one that only waits, weighted by GPU time.",
        "Energy is the GPUs' own draw times the PUE, for the time in which it was read.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {
            "pue": self.settings.pue,
            "any_price": bool(self.settings.prices),
            "resolution": self.context.resolution("gpu"),
            "with_readings": "state" not in by,
        }

    def findings(self) -> Iterator[str]:
        total, currency = self.total, self.settings.currency
        held = f"{count(total['jobs'], 'job')} held {figure(total['allocated_gpu_hours'])} GPU-hours"
        if measured := total["allocated_gpu_hours"] - total["unmeasured_gpu_hours"]:
            working, idle = (percent(total[f"{state}_gpu_hours"], measured) for state in ("working", "idle"))
            yield f"{held}. Of the time that was measured, they worked for {working} and were idle for {idle}."
        else:
            yield f"{held}. No agent measured whether they worked."
        if total["cost"] is not None:
            yield f"That cost {money(total['cost'], currency)}."
            if spared := total["cost"] - total["charged_cost"]:
                yield f"The infrastructure's losses cost {money(spared, currency)} of that, which is not charged."
        if total["unpriced_gpu_hours"]:
            yield f"{figure(total['unpriced_gpu_hours'])} GPU-hours have no price: give one for their model, or for *."
        if total["energy_kwh"] is not None:
            yield (
                f"The GPUs took {figure(total['energy_kwh'])} kWh at a PUE of {self.settings.pue:g}. "
                f"Their draw is known for {percent(total['energy_coverage_pct'])} of the time."
            )

    def coverage(self) -> str:
        return f"{percent(self.total['coverage_pct'])} of allocated GPU time was measured."

    def charts(self) -> Iterator[Chart]:
        if "period" not in self.by:
            yield self.bars("Allocated time", "allocated_gpu_hours", split="state")
        stacks = [TrendSeries("allocated_gpu_hours", state, colour) for state, colour in COLOURS.items()]
        yield self.trend("What allocated GPUs were doing", "GPUs", stacks, split="state")


REPORT = UsageReport
