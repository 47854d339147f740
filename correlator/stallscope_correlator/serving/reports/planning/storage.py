"""The `storage` report: each shared file system's traffic against its rating."""

from collections.abc import Iterator, Mapping, Sequence

from stallscope_correlator.serving.reports.charts import Chart
from stallscope_correlator.serving.reports.colours import SERIES
from stallscope_correlator.serving.reports.planning.queries import Sql
from stallscope_correlator.serving.reports.planning.report_charts import TrendSeries, trend
from stallscope_correlator.serving.reports.planning.traffic import TrafficReport


class StorageReport(TrafficReport):
    name = "storage"
    question = "Is shared storage fast enough?"
    position = 12
    groupings = ("file_system", "period")
    default_by = always_by = ("file_system",)
    needs = "agents on nodes that mount a network or parallel file system"
    rate = "gb_per_s"
    unrated = "give one with --mount-rating"
    definitions = (
        "Traffic is reads plus writes of all nodes, and sustained is its 95th percentile. A server at its limit hides "
        "the demand beyond it, so see also what storage costs under losses.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        return {
            "resolution": self.context.resolution("mount"),
            "unit": Sql(self.rate),
            "counted": Sql("nodes"),
        }

    def charts(self) -> Iterator[Chart]:
        yield from super().charts()
        fullest = zip(self.grouped(self.always_by), SERIES[:5], strict=False)
        lines = [TrendSeries("sustained_gb_per_s", row["file_system"], colour) for row, colour in fullest]
        yield trend(self, "Sustained traffic", "GB/s", lines=lines, split="file_system")


REPORT = StorageReport
