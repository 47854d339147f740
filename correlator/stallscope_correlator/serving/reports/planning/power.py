"""The `power` report: each rack's draw against its limit."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import HIGHEST, SERIES, USUAL
from stallscope_correlator.serving.reports.planning.number_formats import count, percent, slot_name
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.report_charts import TrendSeries, trend
from stallscope_correlator.serving.reports.planning.runner import Row

MEAN, PEAK = "mean", "up to the peak"


class PowerReport(Report):
    name = "power"
    question = "Is there power for more nodes?"
    position = 11
    groupings = ("rack", "period")
    default_by = always_by = ("rack",)
    needs = "readings from BMCs or PDUs, and each node's rack from the topology"
    definitions = (
        "Where only some of a rack's BMCs measure power, the rest are estimated at their mean. “Nodes metered” and "
        "“basis” describe the moment of the peak. BMCs leave out switches and whatever else shares the rack.",
        "“More nodes” is how many like those in the rack would fit at its peak with its larger feed failed, or under "
        "its limit if it has no two rated feeds. Below zero, that many are too many.",
        "It is normal for a busy GPU to be capped at its power limit, but not to be braked or throttled by heat.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        resolution = self.context.resolution("node_power", "circuit")
        return {"resolution": resolution, "counters_resolution": self.context.resolution("gpu_counters")}

    def findings(self) -> Iterator[str]:
        read = [row for row in self._racks if row["mean_kw"] is not None]
        rated = [row for row in read if row["more_nodes"] is not None]
        if not rated:
            yield "That is unknown, since no rack has both a rating and a reading."
        else:
            fit = self.total["more_nodes"]
            room = f"power for {count(fit, 'more node')}" if fit else "no power for more nodes"
            yield f"There is {room} in the {count(len(rated), 'rack')} with a known limit and draw."
        if over := [self.label(row, "rack") for row in rated if row["more_nodes"] < 0]:
            yield f"{count(len(over), 'rack')} would be overloaded at the peak or if a feed failed; {over[0]} the most."
        if read:
            bases = ", ".join(f"{n} {basis}" for basis, n in Counter(row["basis"] for row in read).most_common())
            draw, nodes = (sum(row[column] for row in read) for column in ("mean_kw", "nodes"))
            yield f"{count(nodes, 'node')} in {count(len(read), 'rack')} ({bases}) drew {figure(draw)} kW on average."

    @property
    def total(self) -> Row:
        added = self.sums("nodes", "nodes_metered", "mean_kw", "limit_kw", "feed_failed_limit_kw", "normal_headroom_kw")
        throttled = self.sums("capped_gpu_hours", "braked_gpu_hours", "heat_throttled_gpu_hours")
        room = [max(0, row["more_nodes"]) for row in self._racks if row["more_nodes"] is not None]
        return added | throttled | {"more_nodes": sum(room) if room else None}

    def coverage(self) -> str:
        metered, nodes = (sum(row[column] for row in self._racks) for column in ("nodes_metered", "nodes"))
        time = percent(sum(row["coverage_pct"] for row in self._racks) / len(self._racks))
        return (
            f"{metered:,} of {count(nodes, 'node')} were metered, and racks were read for {time} of the range. "
            f"A peak is the mean of the busiest {slot_name(self._racks[0])}."
        )

    def charts(self) -> Iterator[Chart]:
        bars, limit = [self._bar(row) for row in self._racks], "limit, with one feed failed if it has two"
        yield BarChart("Draw, tightest rack first", "kW", bars, {MEAN: USUAL, PEAK: HIGHEST}, limit)
        tightest = zip(self._racks, SERIES[:3], strict=False)
        lines = [
            TrendSeries("peak_kw", row["rack"], colour) for row, colour in tightest if row["rack"] and row["peak_kw"]
        ]
        if lines:
            yield trend(self, "Peak draw of the tightest racks", "kW", lines=lines, split="rack")

    @property
    def _racks(self) -> list[Row]:
        return self.grouped(["rack"])

    def _bar(self, row: Row) -> Bar:
        label = self.label(row, "rack") + " (estimated)" * (row["basis"] == "estimated")
        parts = {} if row["mean_kw"] is None else {MEAN: row["mean_kw"], PEAK: row["peak_kw"] - row["mean_kw"]}
        return Bar(label, parts, row["feed_failed_limit_kw"] or row["limit_kw"])


REPORT = PowerReport
