"""The `failures` report: node faults, repair times and killed jobs."""

from collections.abc import Iterator, Mapping, Sequence

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import CAPACITY_COLOURS
from stallscope_correlator.serving.reports.planning.context import ReportContext
from stallscope_correlator.serving.reports.planning.number_formats import count, length, percent
from stallscope_correlator.serving.reports.planning.queries import columns
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.report_charts import TrendSeries, trend
from stallscope_correlator.serving.reports.planning.runner import Row

WORST = 10


class FailuresReport(Report):
    name = "failures"
    question = "What do failures cost?"
    position = 9
    groupings = ("gpu_model", "reason", "node", "cluster", "period")
    default_by = ("gpu_model",)
    filters = ("cluster",)
    needs = "the states of nodes from a scheduler that is followed, or jobs that ended in a node's failure"
    definitions = (
        "A fault is a node going down or being drained outside a maintenance reservation. Its repair lasts until the "
        "node is back; those that are still down are in no median.",
        "A job was killed if the view failed_jobs blames its end on the infrastructure. “Killed” is all that such "
        "jobs had run. “Lost” is the time since their last checkpoint, and their restart. Where no checkpoint was "
        "seen, that lies between the restart and the whole job.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {"fleet": columns([each for each in by if each != "reason"]), "by_reason": "reason" in by}

    def findings(self) -> Iterator[str]:
        total = self.total
        if total["faults"] is not None:
            repair = total["median_repair_s"]
            yield (
                f"{count(total['faults'], 'fault')} on {count(total['nodes_hit'], 'node')}, "
                f"{figure(total['faults_per_1000_node_days'])} per 1,000 node-days. "
                f"Nodes were down for {percent(total['down_pct'])} of the time"
                + ("." if repair is None else f", and the median repair took {length(repair)}.")
            )
        killed, hours = count(total["jobs_killed"], "job"), figure(total["killed_gpu_hours"])
        yield f"Failures killed {killed} that had run {hours} GPU-hours."
        yield from lost_work(self.context)
        if repeaters := self._repeaters():
            nodes, share = (
                count(len(repeaters), "node"),
                percent(sum(row["faults"] for row in repeaters), total["faults"]),
            )
            worst = ", ".join(f"{row['node']} ({row['faults']})" for row in repeaters[:3])
            yield f"{nodes} failed more than once, with {share} of all faults. Most often: {worst}."

    def coverage(self) -> str:
        if self.total["node_days"] is None:
            return "The states of nodes are not known, so neither are faults and repairs."
        watched = count(self.total["node_days"], "node-day")
        return f"The states of nodes are known for {percent(self.total['coverage_pct'])} of the range, {watched}."

    def charts(self) -> Iterator[Chart]:
        if not self.total["faults"]:
            return
        colour = CAPACITY_COLOURS["unavailable"]
        yield trend(self, "Nodes out of service", "% of nodes", [TrendSeries("down_pct", "down or drained", colour)])
        yield self._worst("The commonest reasons", "reason", self.grouped(["reason"]))
        if repeaters := self._repeaters():
            yield self._worst("Repeat offenders", "node", repeaters)

    def _worst(self, title: str, column: str, rows: list[Row]) -> Chart:
        bars = [Bar(self.label(row, column), {"faults": row["faults"]}) for row in rows[:WORST] if row["faults"]]
        return BarChart(title, "faults", bars, {"faults": CAPACITY_COLOURS["unavailable"]})

    def _repeaters(self) -> list[Row]:
        return [row for row in self.grouped(["cluster", "node"]) if (row["faults"] or 0) > 1]


def lost_work(context: ReportContext) -> Iterator[str]:
    """What killed jobs cost beside the ledger, if any were killed."""
    if killed := context.fetch("fragments/all_killed"):
        least, most, booked = (
            figure(sum(row[f"{column}_gpu_hours"] for row in killed))
            for column in ("lost_at_least", "lost_at_most", "in_ledger")
        )
        unseen = sum(row["checkpoint_time"] is None for row in killed)
        yield (
            f"Killed jobs lost {most if least == most else f'between {least} and {most}'} GPU-hours in unsaved work "
            f"and restarts, of which the ledger shows {booked} as the stalls that ended them."
            + (f" No checkpoint was seen for {unseen:,} of the {count(len(killed), 'job')}." if unseen else "")
        )


REPORT = FailuresReport
