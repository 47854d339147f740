from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from stallscope_correlator.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.reports.colours import COLOURS
from stallscope_correlator.reports.planning import Plotted, Report
from stallscope_correlator.reports.planning.figures import count, percent


class Goodput(Report):
    name = "goodput"
    question = "Are we getting better?"
    place = 10
    groupings = ("period", "team", "user", "partition", "gpu_model", "cluster", "job")
    usually_by = ("period",)
    needs = "allocated GPU time that agents measured"
    judged = True
    definitions = (
        "Goodput is working time as a share of the allocated time that was measured, so it compares across fleet sizes.",
        "“At least” and “at most” count what was not measured as all lost and as all working.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {"target": self.settings.goodput_target_pct}

    def findings(self) -> Iterator[str]:
        total = self.total
        if total["goodput_pct"] is None:
            yield "Goodput is unknown, since no agent measured any of the allocated time."
            return
        yield f"Goodput was {percent(total['goodput_pct'])}, so the target of {total['target_pct']:g}% was {total['verdict']}."
        if (before := self._before).rows and before.total["goodput_pct"] is not None:
            versions = {version for _, version in [*before.study.rules, *self.study.rules]}
            yield (
                f"In the same length of time before, it was {percent(before.total['goodput_pct'])}, "
                f"with {percent(before.total['coverage_pct'])} measured and "
                f"{count(before.total['allocated_gpus'], 'GPU')} allocated against {count(total['allocated_gpus'], 'GPU')}."
                + (" The rules changed meanwhile." if len(versions) > 1 else "")
            )

    def coverage(self) -> str:
        return f"{percent(self.total['coverage_pct'])} of allocated GPU time was measured."

    def charts(self) -> Iterator[Chart]:
        if self.total["goodput_pct"] is None:
            return
        lines = [
            Plotted("coverage_pct", "time measured", COLOURS["unmeasured"]),
            Plotted("target_pct", "target", "currentColor", dashed=True),
            Plotted("goodput_pct", "goodput", COLOURS["working"]),
        ]
        yield self.trend("Goodput", "%", lines=lines)
        if "period" not in self.by:
            bars = [Bar(self.label(row), {"goodput": row["goodput_pct"]}, row["target_pct"]) for row in self.rows]
            yield BarChart("Goodput", "%", bars, {"goodput": COLOURS["working"]}, "target")

    @property
    def _before(self) -> "Goodput":
        span = self.study.range
        earlier = replace(span, since=span.since - (span.until - span.since), until=span.since)
        return Goodput(replace(self.study, range=earlier), ["cluster"])


REPORT = Goodput
