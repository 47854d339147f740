"""The `precision` report: how often this site's on-call found stallscope's verdicts right."""

from collections.abc import Iterator

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.serving.reports.planning.number_formats import count, percent
from stallscope_correlator.serving.reports.planning.report import Report

FEW_MARKS = 20


class PrecisionReport(Report):
    name = "precision"
    question = "How often were the verdicts right here?"
    position = 15
    groupings = ("cause", "severity", "cluster")
    default_by = ("cause",)
    filters = ("cluster",)
    needs = "incidents, which on-call has marked right or wrong"
    definitions = (
        "Precision is the share of the marked incidents that were marked right. It says nothing of faults that were "
        "missed, and it is too low if people mark mostly the wrong ones.",
    )

    def findings(self) -> Iterator[str]:
        if not (marked := self.total["marked"]):
            yield "Cannot tell: no verdict has been marked. Use an incident's page, or `incidents ID --right`."
            return
        yield f"Of {count(marked, 'marked verdict')}, {percent(self.total['marked_right'], marked)} were right."
        if (worst := max(self.rows, key=lambda row: row["marked_wrong"]))["marked_wrong"]:
            yield (
                f"Most wrong ones were for {self.label(worst)}: {worst['marked_wrong']:,} of {worst['marked']:,}. "
                f"The true cause was most often {worst['usual_true_cause']}."
            )
        if marked < FEW_MARKS:
            yield "So few marks give only a rough figure."

    def coverage(self) -> str:
        return f"{self.total['marked']:,} of {count(self.total['incidents'], 'incident')} were marked."

    def charts(self) -> Iterator[Chart]:
        marked = (row for row in self.rows if row["marked"])
        if bars := [
            Bar(self.label(row), {"right": row["marked_right"], "wrong": row["marked_wrong"]}) for row in marked
        ]:
            yield BarChart(
                "Marked verdicts", "incidents", bars, {"right": COLOURS["working"], "wrong": COLOURS["hang"]}
            )


REPORT = PrecisionReport
