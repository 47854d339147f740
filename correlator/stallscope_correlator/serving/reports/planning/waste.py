"""The `waste` report: who holds the most idle and underused GPU time."""

from collections.abc import Iterator, Mapping, Sequence

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.serving.reports.planning.number_formats import money, percent
from stallscope_correlator.serving.reports.planning.queries import Sql, columns
from stallscope_correlator.serving.reports.planning.report import JOB_FILTERS, Report
from stallscope_correlator.serving.reports.planning.runner import Row


class WasteReport(Report):
    name = "waste"
    question = "Who wastes most, and why?"
    position = 3
    groupings = ("user", "team", "name", "array", "job", "partition", "qos", "gpu_model", "cluster", "period")
    default_by = ("user",)
    filters = JOB_FILTERS
    needs = "GPU time that was measured and found idle, underused or lost by the job itself"
    depends_on_rules = True
    means_over = "measured"
    definitions = (
        "Wasted is idle plus underused, as a share of measured time. Rows are ranked by its cost if all of it has a "
        "price, and else by its hours.",
        "The leading cause is the largest of idle, underused and the job's own losses, such as cpu or chronic storage. "
        "The infrastructure's losses count against nobody.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {
            "who": columns(by) if by else Sql("everyone := true"),
            "who_columns": Sql("who.*," if by else ""),
        }

    def findings(self) -> Iterator[str]:
        total, worst = self.total, min(self.rows, key=lambda row: row["rank"])
        if not total["wasted_gpu_hours"]:
            yield "No GPU time was found to be idle or underused."
            return
        yield (
            f"{self.label(worst)} wasted most: {self._amount(worst)}, which is {percent(worst['wasted_pct'])} of its "
            f"measured time. Its leading cause is {worst['leading_cause']}."
        )
        yield f"In all, {self._amount(total)} were wasted, of which {figure(total['idle_gpu_hours'])} were idle."

    @property
    def total(self) -> Row:
        return {column: value for column, value in super().total.items() if column != "rank"}

    def coverage(self) -> str:
        return f"{percent(self.total['coverage_pct'])} of allocated GPU time was measured. Waste counts only there."

    def charts(self) -> Iterator[Chart]:
        states = ("idle", "underused")
        bars = [Bar(self.label(row), {state: row[f"{state}_gpu_hours"] for state in states}) for row in self.rows]
        yield BarChart("Wasted time", "GPU-hours", bars, {state: COLOURS[state] for state in states})

    def _amount(self, row: Row) -> str:
        cost = "" if row["wasted_cost"] is None else f" ({money(row['wasted_cost'], self.settings.currency)})"
        return f"{figure(row['wasted_gpu_hours'])} GPU-hours{cost}"


REPORT = WasteReport
