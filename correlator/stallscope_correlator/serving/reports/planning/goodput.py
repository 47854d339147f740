"""The `goodput` report: working time as a share of measured time, against a target."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.serving.reports.colours import COLOURS, SERIES
from stallscope_correlator.serving.reports.planning import rules
from stallscope_correlator.serving.reports.planning.number_formats import count, percent
from stallscope_correlator.serving.reports.planning.report import JOB_FILTERS, Report
from stallscope_correlator.serving.reports.planning.report_charts import TrendSeries, trend
from stallscope_correlator.serving.reports.planning.runner import Row

LEAST_TIME_BEFORE, LEAST_GPU_TIME_BEFORE = 0.5, 0.1
"""To be compared with, the time before needs these shares of the range's own measured time and GPU-hours."""


class GoodputReport(Report):
    name = "goodput"
    question = "Are we getting better?"
    position = 14
    groupings = ("period", "team", "user", "partition", "qos", "gpu_model", "cluster", "job")
    default_by = ("period",)
    filters = JOB_FILTERS
    needs = "allocated GPU time that agents measured"
    depends_on_rules = True
    definitions = (
        "Goodput is working time as a share of measured time, so it compares across fleet sizes. "
        "From rules 5 on it leaves out waiting. A row with time of both kinds gives the goodput of the newer.",
        "“At least” and “at most” count all other time as lost and as working.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {"target": self.settings.goodput_target_pct}

    def findings(self) -> Iterator[str]:
        if (now := self.total)["goodput_pct"] is None:
            yield "Goodput is unknown, since no agent measured any of the allocated time."
            return
        goodput, verdict = percent(now["goodput_pct"]), f"The target of {now['target_pct']:g}% was {now['verdict']}."
        if rules.spans_both_definitions(self.context.states):
            old = rules.measured_with_waiting(self.context.states)
            yield f"Goodput was {goodput} in the time for which it leaves out waiting. {verdict}"
            yield f"For the rest it was {percent(_hours(old, 'working'), _hours(old))}, with waiting."
        else:
            yield from self._compared(f"Goodput was {goodput}", verdict)
        if now["underused_pct"]:
            yield f"Where it is measured, underused time was {percent(now['underused_pct'])}."

    def coverage(self) -> str:
        return f"{percent(self.total['coverage_pct'])} of allocated GPU time was measured."

    def charts(self) -> Iterator[Chart]:
        if self.total["goodput_pct"] is None:
            return
        lines = [
            TrendSeries("coverage_pct", "time measured", COLOURS["unmeasured"]),
            TrendSeries("target_pct", "target", "currentColor", dashed=True),
            TrendSeries("underused_pct", "underused", COLOURS["underused"]),
            TrendSeries("goodput_pct", "goodput with waiting, by earlier rules", SERIES[5], only=_counts_waiting),
            TrendSeries("goodput_pct", "goodput", COLOURS["working"], only=lambda row: not _counts_waiting(row)),
        ]
        yield trend(self, "Goodput", "%", lines=lines)
        if "period" not in self.by:
            bars = [self._bar(row) for row in self.rows]
            yield BarChart("Goodput", "%", bars, {"goodput": COLOURS["working"]}, "target")

    def _bar(self, row: Row) -> Bar:
        note = (
            None if row["goodput_pct"] is None else percent(row["goodput_pct"]) + " with waiting" * _counts_waiting(row)
        )
        return Bar(self.label(row), {"goodput": row["goodput_pct"]}, row["target_pct"], note)

    def _compared(self, goodput: str, verdict: str) -> Iterator[str]:
        """With the same length of time before, if that has enough data and the same definition."""
        now, span = self.total, self.context.range
        before = replace(span, since=span.since - (span.until - span.since), until=span.since)
        context, states = replace(self.context, range=before, units=set()), []
        if context.seconds_with_data("measured") >= LEAST_TIME_BEFORE * self.context.seconds_with_data("measured"):
            states = context.states if context.filters else context.fetch("fragments/fleet_by_state")
        both, measured = [*states, *self.context.states], _hours(states) - _hours(states, "unmeasured")
        if measured < LEAST_GPU_TIME_BEFORE * now["measured_gpu_hours"]:
            yield f"{goodput}. {verdict} Too little of the time before was measured to compare with."
        elif rules.spans_both_definitions(both):
            yield f"{goodput}. {verdict} It is not compared with the time before, since goodput changed its meaning."
        else:
            earlier = percent(_hours(states, "working"), measured)
            gpus = count(_hours(states) * 3600 / context.seconds_with_data("recorded"), "GPU")
            yield f"{goodput}, after {earlier} in the same length of time before. {verdict}"
            yield (
                f"Then, {gpus} were allocated and {percent(measured, _hours(states))} of their time was measured; "
                f"now {count(now['allocated_gpus'], 'GPU')} and {percent(now['coverage_pct'])}."
            )
            if len(rules.versions(both)) > 1:
                yield "The rules changed meanwhile, so the two may not compare."


def _hours(states: Sequence[Row], state: str | None = None) -> float:
    return float(sum(row["gpu_hours"] or 0 for row in states if state in (None, row["state"])))


def _counts_waiting(row: Row) -> bool:
    return bool(row["definition"] == "with waiting")


REPORT = GoodputReport
