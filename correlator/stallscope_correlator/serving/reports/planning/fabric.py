"""The `fabric` report: each leaf switch's traffic against its rating."""

from collections.abc import Mapping, Sequence

from stallscope_correlator.serving.reports.planning.queries import Sql
from stallscope_correlator.serving.reports.planning.traffic import TrafficReport


class FabricReport(TrafficReport):
    name = "fabric"
    question = "Is the network fast enough?"
    position = 13
    groupings = ("leaf", "period")
    default_by = always_by = ("leaf", "side")
    needs = "the counters of nodes' or switches' ports, and each node's leaf switch from the topology"
    rate = "gbit_per_s"
    unrated = "the topology gives no speeds of links"
    definitions = (
        "Each leaf has a row for the downlinks to its nodes and, if the switch is polled, one for its uplinks. "
        "Traffic is that of the busier direction, and sustained is its 95th percentile.",
    )

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        resolution = self.context.resolution("rdma_port", "nic", "switch_port")
        return {"resolution": resolution, "unit": Sql(self.rate), "counted": Sql("links")}


REPORT = FabricReport
