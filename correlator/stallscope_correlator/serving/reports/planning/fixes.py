"""The `fixes` report: the GPUs that each fix would give back, beside the queue."""

from collections.abc import Iterator, Mapping, Sequence

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.serving.reports.colours import COLOURS, USUAL
from stallscope_correlator.serving.reports.planning.number_formats import count, percent
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.runner import Row


class FixesReport(Report):
    name = "fixes"
    question = "More GPUs, or better storage, network or cooling?"
    position = 5
    groupings = ()
    default_by = ("fix",)
    filters = ("cluster",)
    needs = "GPU time that agents measured, or the states of nodes from a scheduler"
    depends_on_rules = True
    means_over = "measured"
    definitions = (
        "Each gain is an upper bound, as a mean number of GPUs. Chronic waiting counts under its cause, since a faster "
        "part may shorten it although none is at fault.",
        "“Fewer killed jobs” is their unsaved work, which includes time that other rows count. “Faster repairs” is "
        "unavailable time, and “tighter scheduling” is time that stood free while jobs waited.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {"clusters": [*self.context.filters.get("cluster", ())] or None}

    def findings(self) -> Iterator[str]:
        best = next(row for row in self.rows if row["fix"] != "unexplained losses")
        queued = best["queued_gpus"]
        if not best["gained_gpus"]:
            yield "No fix is known to give back any GPU time."
        else:
            yield f"The largest known gain is from {best['fix']}: up to {count(best['gained_gpus'], 'GPU')}."
        if queued is None:
            yield "The queue is unknown, since no job has a time of submission."
        elif not queued:
            yield "No job waited for GPUs, so more of them would not have helped."
        else:
            share = f" That fix would cover up to {percent(best['of_queue_pct'])} of it." if best["gained_gpus"] else ""
            yield f"The queue asked for {count(queued, 'more GPU')} on average.{share}"

    @property
    def total(self) -> Row:
        """The gains overlap, so they have no sum."""
        return {}

    def coverage(self) -> str:
        states = self.context.states
        measured = sum(row["gpu_hours"] for row in states if row["state"] != "unmeasured")
        share = percent(measured, sum(row["gpu_hours"] for row in states))
        return f"{share} of allocated GPU time was measured. Gains from fewer losses count only there."

    def charts(self) -> Iterator[Chart]:
        bars = [Bar(row["fix"], {"GPUs": row["gained_gpus"]}) for row in self.rows]
        if (queued := self.rows[0]["queued_gpus"]) is not None:
            bars.append(Bar("queued for", {"queued for": queued}))
        yield BarChart(
            "The most that each fix gives back", "GPUs", bars, {"GPUs": USUAL, "queued for": COLOURS["storage"]}
        )


REPORT = FixesReport
