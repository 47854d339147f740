"""The `forecast` report: when GPUs, rack power and storage bandwidth run out."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, time, timedelta

from stallscope_correlator.serving.reports.charts import Chart, ChartSeries, TimeChart
from stallscope_correlator.serving.reports.charts.axes import figure
from stallscope_correlator.serving.reports.colours import USUAL
from stallscope_correlator.serving.reports.planning.number_formats import count
from stallscope_correlator.serving.reports.planning.report import Report
from stallscope_correlator.serving.reports.planning.runner import Row

UNITS = {"gpus": "GPUs", "rack power": "kW", "storage": "GB/s"}
DAYS_DRAWN_AHEAD = 28


class ForecastReport(Report):
    name = "forecast"
    question = "When do we run out?"
    position = 7
    groupings = ()
    default_by = ("resource", "name")
    needs = "at least half a day of jobs, of racks' power or of file systems' traffic"
    definitions = (
        "The level is a cluster's mean demand in GPUs, a rack's daily peak in kW, or a file system's sustained GB/s. "
        "Its ceiling is the GPUs in service, the rack's limit with one feed failed, or the rating.",
        "The trend is the median change between the same weekdays of the last 5 to 13 weeks. The earliest and latest "
        "dates come from the quartiles of those changes. No date is given past four times the days of data, or a year.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {"resolution": self.context.resolution("node_power", "circuit", "mount")}

    def findings(self) -> Iterator[str]:
        for row in self._soonest:
            yield f"{_title(row)}: {_outlook(row)}."
        if missing := [each for each in UNITS if all(row["resource"] != each for row in self.rows)]:
            yield f"There is no data on {' or '.join(missing).replace('gpus', 'GPUs')}."

    @property
    def total(self) -> Row:
        return {}

    def coverage(self) -> str:
        return f"It rests on up to {count(max(row['days'] for row in self.rows), 'day')} of data."

    def charts(self) -> Iterator[Chart]:
        return (self._chart(row) for row in self._soonest if row["change_per_week"] is not None)

    @property
    def _soonest(self) -> list[Row]:
        """For each resource, the one that runs out first."""
        first: dict[str, Row] = {}
        return [row for row in self.rows if first.setdefault(row["resource"], row) is row]

    def _chart(self, row: Row) -> Chart:
        loads = self.context.fetch("fragments/all_daily_loads", values=self.values(()))
        past = {
            each["day"]: each for each in loads if (each["resource"], each["name"]) == (row["resource"], row["name"])
        }
        offsets = range((min(past) - row["last_day"]).days, DAYS_DRAWN_AHEAD + 1)
        days = [row["last_day"] + timedelta(days=offset) for offset in offsets]
        ahead = [max(0, row["level"] + row["change_per_week"] * each / 7) if each > 0 else None for each in offsets]
        lines = [
            ChartSeries(
                "limit",
                "currentColor",
                [past.get(day, row if day > row["last_day"] else {}).get("ceiling") for day in days],
            ),
            ChartSeries("measured", USUAL, [past.get(day, {}).get("value") for day in days]),
            ChartSeries("trend", USUAL, ahead, dashed=True),
        ]
        edges = [datetime.combine(day, time(), UTC).timestamp() for day in (*days, days[-1] + timedelta(days=1))]
        return TimeChart(f"{_title(row)}, by day", UNITS[row["resource"]], edges, lines)


def _title(row: Row) -> str:
    return {"gpus": "GPUs of cluster {}", "rack power": "Power in rack {}", "storage": "Bandwidth of {}"}[
        row["resource"]
    ].format(row["name"])


def _outlook(row: Row) -> str:
    if row["expected_date"]:
        latest = f"and {row['latest_date']}" if row["latest_date"] else "and much later"
        return f"the limit is reached around {row['expected_date']}, between {row['earliest_date']} {latest}"
    if row["outlook"] == "already full":
        return f"already full, at {figure(row['level'])} of {figure(row['ceiling'])} {UNITS[row['resource']]}"
    return f"{row['outlook']}" + (f"; at the earliest {row['earliest_date']}" if row["earliest_date"] else "")


REPORT = ForecastReport
