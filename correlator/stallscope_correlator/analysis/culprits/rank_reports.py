"""Reads what NCCL and Python stacks say of a job's ranks, and finds the node and GPU of each."""

from functools import cache, cached_property
from typing import Any, NamedTuple

import polars as pl
from polars import col

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.allocation.job_names import workload_name
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.readings import stored_rows
from stallscope_correlator.store.database import Snapshot

LONGEST_APART_S = 17 * MINUTE
"""While a job waits, the agents report on its ranks at least this often."""
ADDRESSES_S = 30
"""A node's `job_tcp` rows can be 10 s apart, and NCCL can take 12 s to answer."""

Row = dict[str, Any]


class Place(NamedTuple):
    rank: int | None
    node: str | None
    gpu: str | None = None
    address: str | None = None


class RankReports:
    """The latest since a stall began. `workloads` has the job's `node` and `workload` pairs."""

    def __init__(self, snapshot: Snapshot, workloads: pl.DataFrame, began: int, end: int) -> None:
        self._snapshot, self._workloads, self._began = snapshot, workloads, began
        self._seconds = range(max(began, end - LONGEST_APART_S), end)
        self._addresses = cache(self._read_addresses)

    @cached_property
    def status(self) -> Row | None:
        return next(iter(self._own("nccl_status").sort("time", "node").tail(1).to_dicts()), None)

    @cached_property
    def odd_ranks(self) -> list[Row]:
        if not self.status:
            return []
        rows = self._own("nccl_rank").filter(time=self.status["time"], node=self.status["node"])
        return rows.sort("rank", "address").to_dicts()

    @cached_property
    def stacks(self) -> list[Row]:
        latest = self._own("rank_stack").sort("time").unique(["node", "workload", "pid"], keep="last")
        return latest.sort("rank", "node", "pid").to_dicts()

    def place_of_stack(self, row: Row) -> Place:
        return Place(row["rank"], row["node"], self._gpu(row["node"], row["pid"], None))

    def place_of_nccl_rank(self, row: Row) -> Place:
        """A node that has died tells no address, but its last rows have the rank's process id."""
        known = self._addresses(int(row["time"].timestamp()))
        nodes = {node for node, address in known if address == row["address"]}
        if len(nodes) != 1:
            nodes = set(self._holders.filter(col("pid").eq_missing(row["pid"]))["node"])
        if len(nodes) > 1:
            nodes -= {node for node, _ in known}
        if len(nodes) != 1:
            return Place(row["rank"], None, address=row["address"])
        [node] = nodes
        return Place(row["rank"], node, self._gpu(node, row["pid"], row["gpu_index"]))

    def _gpu(self, node: str, pid: int | None, index: int | None) -> str | None:
        held = self._holders.filter(node=node)
        # A process may also have a small context on another rank's GPU.
        if len(own := held.filter(col("pid").eq_missing(pid)).sort("memory_used_mib", "gpu")):
            return str(own["gpu"][-1])
        if len(gpus := set(held["gpu"])) <= 1:
            return next(iter(gpus), None)
        # In a container the process id is another, and the index counts only the GPUs that the job may see.
        rows = stored_rows(self._snapshot, "gpu", self._at_start, [node]).filter(col("gpu").is_in(gpus))
        by_index: dict[int | None, str] = dict(rows.select("gpu_index", "gpu").collect().iter_rows())
        return by_index.get(index) if by_index.keys() == set(range(len(gpus))) else None

    @cached_property
    def _holders(self) -> pl.DataFrame:
        """The job's processes when the stall began, also on a node that has been silent since."""
        rows = stored_rows(self._snapshot, "gpu_holder", self._at_start)
        rows = rows.filter(col("workload").is_in(self._workloads["workload"].implode()), col("pid").is_not_null())
        found = rows.group_by("node", "workload", "gpu", "pid").agg(col("memory_used_mib").max()).collect()
        names = {workload_name(*each) for each in self._workloads.iter_rows()}
        is_own = [workload_name(*each) in names for each in found.select("node", "workload").iter_rows()]
        return found.filter(pl.Series(is_own, dtype=pl.Boolean))

    @property
    def _at_start(self) -> range:
        return range(self._began - BLOCK_S, self._began + BLOCK_S)

    def _read_addresses(self, time: int) -> list[tuple[str, str]]:
        nodes = {*self._workloads["node"], *self._holders["node"]}
        rows = stored_rows(self._snapshot, "job_tcp", range(time - ADDRESSES_S, time), nodes)
        return rows.select("node", "address").drop_nulls().unique().collect().rows()

    def _own(self, table: str) -> pl.DataFrame:
        rows = stored_rows(self._snapshot, table, self._seconds).collect()
        return rows.join(self._workloads, ["node", "workload"], "semi")
