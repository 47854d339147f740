"""Adds what only the rows' texts can say about a stall: a fault's message, a wait channel, a slow storage target."""

from collections import defaultdict
from collections.abc import Callable

import msgspec
import polars as pl
from polars import col

from stallscope_correlator.analysis.causes.rule import Rule
from stallscope_correlator.analysis.culprits.blame import Blame
from stallscope_correlator.analysis.culprits.devices import WINDOW_S
from stallscope_correlator.analysis.culprits.method_cache import cached
from stallscope_correlator.analysis.signals.gpu import EVENT_S, IS_RECENT
from stallscope_correlator.analysis.signals.readings import stored_rows
from stallscope_correlator.store.database import Snapshot

MOUNTS_LISTED_S = 15
"""The agent lists them every 10 s."""


class Details:
    def __init__(self, snapshot: Snapshot, end: int) -> None:
        self._snapshot, self._end = snapshot, end
        self._gpu_indexes = cached(self._read_gpu_indexes)
        self.by_workload = cached(self._read_by_workload)
        self._by_node = cached(self._read_by_node)

    def gpu_name(self, gpu: str, node: str) -> str:
        return f"GPU {self._gpu_indexes(node).get(gpu, gpu)} on {node}"

    def added_to(self, blame: Blame, rule: Rule) -> Blame:
        readers = {"hardware": (_faults,), "storage": (_wait_channels, _slow_targets)}.get(rule.cause, ())
        lines = [line for read in readers for node in blame.nodes[:1] if (line := self._by_node(read).get(node))]
        return msgspec.structs.replace(blame, evidence=[*lines, *blame.evidence]) if lines else blame

    def rows(self, table: str, within_s: int = WINDOW_S, node: str | None = None) -> pl.LazyFrame:
        return stored_rows(self._snapshot, table, range(self._end - within_s, self._end), [node] if node else None)

    def _read_by_node(self, read: Callable[["Details"], pl.LazyFrame]) -> dict[str, str]:
        return dict(read(self).collect().iter_rows())

    def _read_by_workload(self, table: str, column: str, within_s: int) -> dict[tuple[str, str], set[str]]:
        """The values of a column, by node and workload. Most clusters have no rows in these tables."""
        found = defaultdict(set)
        if self._snapshot.files(table, self._end - within_s + 1, self._end):
            rows = self.rows(table, within_s).select("node", "workload", value=column).drop_nulls().unique()
            for node, workload, value in rows.collect().iter_rows():
                found[node, workload].add(value)
        return found

    def _read_gpu_indexes(self, node: str) -> dict[str, int]:
        return dict(
            self.rows("gpu", EVENT_S, node).select("gpu", "gpu_index").drop_nulls().unique().collect().iter_rows()
        )


def _faults(details: Details) -> pl.LazyFrame:
    story = pl.concat_str(
        pl.concat_str("kind", "code", separator=" ", ignore_nulls=True), "meaning", separator=": ", ignore_nulls=True
    )
    story = pl.concat_str(story, "action", separator="; first action: ", ignore_nulls=True)
    faults = details.rows("event", EVENT_S + WINDOW_S).filter(IS_RECENT, layer="hardware", severity="critical")
    return faults.group_by("node").agg(story.min())


def _wait_channels(details: Details) -> pl.LazyFrame:
    channels = pl.concat([details.rows(table).select("node", "wait_channel") for table in ("tasks", "job_threads")])
    return channels.drop_nulls().group_by("node").agg("tasks on the node sleep in " + col("wait_channel").mode().min())


def _slow_targets(details: Details) -> pl.LazyFrame:
    targets = details.rows("mount_target").group_by("node", "file_system", "target")
    worst_last = targets.agg(col("healthy").min() == 0, col("wait_ms").sum()).sort("healthy", "wait_ms", "target")
    return worst_last.group_by("node").agg(pl.format("the slowest target of {} is {}", "file_system", "target").last())
