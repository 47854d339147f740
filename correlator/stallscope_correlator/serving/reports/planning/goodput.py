"""The `goodput` report: working time as a share of measured time, against a target."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.serving.reports.planning import Report, TrendSeries
from stallscope_correlator.serving.reports.planning.context import Row
from stallscope_correlator.serving.reports.planning.number_formats import count, percent


class GoodputReport(Report):
    name = "goodput"
    question = "Are we getting better?"
    position = 10
    groupings = ("period", "team", "user", "partition", "gpu_model", "cluster", "job")
    default_by = ("period",)
    needs = "allocated GPU time that agents measured"
    depends_on_rules = True
    definitions = (
        "Goodput is working time as a share of measured time, so it compares across fleet sizes.",
        "“At least” and “at most” count what was not measured as all lost and as all working.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {"target": self.settings.goodput_target_pct}

    def findings(self) -> Iterator[str]:
        now, earlier = self.total, self._earlier
        if now["goodput_pct"] is None:
            yield "Goodput is unknown, since no agent measured any of the allocated time."
            return
        verdict = f"The target of {now['target_pct']:g}% was {now['verdict']}."
        if not earlier.rows or (before := earlier.total)["goodput_pct"] is None:
            yield f"Goodput was {percent(now['goodput_pct'])}, and is unknown for the time before. {verdict}"
            return
        yield (
            f"Goodput was {percent(now['goodput_pct'])}, after {percent(before['goodput_pct'])} "
            f"in the same length of time before. {verdict}"
        )
        yield (
            f"Then, {count(before['allocated_gpus'], 'GPU')} were allocated and {percent(before['coverage_pct'])} "
            f"of their time was measured; now {count(now['allocated_gpus'], 'GPU')} and {percent(now['coverage_pct'])}."
        )
        if len({version for _, version in [*earlier.context.rules, *self.context.rules]}) > 1:
            yield "The rules changed meanwhile, so the two may not compare."

    def coverage(self) -> str:
        return f"{percent(self.total['coverage_pct'])} of allocated GPU time was measured."

    def charts(self) -> Iterator[Chart]:
        if self.total["goodput_pct"] is None:
            return
        lines = [
            TrendSeries("coverage_pct", "time measured", COLOURS["unmeasured"]),
            TrendSeries("target_pct", "target", "currentColor", dashed=True),
            TrendSeries("goodput_pct", "goodput", COLOURS["working"]),
        ]
        yield self.trend("Goodput", "%", lines=lines)
        if "period" not in self.by:
            bars = [self._bar(row) for row in self.rows]
            yield BarChart("Goodput", "%", bars, {"goodput": COLOURS["working"]}, "target")

    def _bar(self, row: Row) -> Bar:
        note = None if row["goodput_pct"] is None else percent(row["goodput_pct"])
        return Bar(self.label(row), {"goodput": row["goodput_pct"]}, row["target_pct"], note)

    @property
    def _earlier(self) -> "GoodputReport":
        span = self.context.range
        earlier = replace(span, since=span.since - (span.until - span.since), until=span.since)
        return GoodputReport(replace(self.context, range=earlier), ["cluster"])


REPORT = GoodputReport
