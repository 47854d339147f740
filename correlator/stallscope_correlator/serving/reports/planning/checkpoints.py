"""The `checkpoints` report: the best time between checkpoints, by the site's own rate of killed jobs."""

from collections.abc import Iterator

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import USUAL
from stallscope_correlator.serving.reports.planning.number_formats import count, length
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.runner import Row

FEW_KILLS = 10


class CheckpointsReport(Report):
    name = "checkpoints"
    question = "How often should jobs write a checkpoint?"
    position = 10
    groupings = ()
    default_by = ("up_to_gpus",)
    needs = "jobs that held GPUs, from a scheduler or from `stallscope import-jobs`"
    definitions = (
        "The best interval is the square root of twice the checkpoint's length times the time between kills (Young's "
        "formula). Each GPU-hour is taken to carry the same risk.",
        "A loss is the time spent writing, plus half an interval for each kill. Where no job of a size was seen to "
        "write a checkpoint, one is assumed to take a minute.",
    )

    def findings(self) -> Iterator[str]:
        largest, total = self.rows[0], self.total
        if not (kills := largest["site_kills"]):
            yield f"Cannot tell: no fault is known to have killed a job in {figure(total['gpu_hours'])} GPU-hours."
            return
        yield (
            f"A job of {count(largest['up_to_gpus'], 'GPU')} should write one every "
            f"{length(largest['best_interval_s'])}, if that takes {length(largest['checkpoint_s'])} "
            f"({largest['basis']})."
        )
        yield f"The infrastructure killed {count(kills, 'job')}, one in {figure(total['gpu_hours'] / kills)} GPU-hours."
        if kills < FEW_KILLS:
            yield "So few kills give only a rough rate: a longer range would give a better one."

    @property
    def total(self) -> Row:
        return self.sums("jobs", "gpu_hours")

    def coverage(self) -> str:
        seen = sum(row["basis"] == "measured" for row in self.rows)
        return f"Checkpoints were seen for {seen} of {count(len(self.rows), 'size')} of job."

    def charts(self) -> Iterator[Chart]:
        if self.rows[0]["site_kills"]:
            bars = [self._bar(row) for row in self.rows]
            yield BarChart("Best interval", "hours", bars, {"hours": USUAL}, "usual interval")

    def _bar(self, row: Row) -> Bar:
        usual, best = row["usual_interval_s"], row["best_interval_s"]
        return Bar(
            f"up to {count(row['up_to_gpus'], 'GPU')}", {"hours": best / 3600}, usual and usual / 3600, length(best)
        )


REPORT = CheckpointsReport
