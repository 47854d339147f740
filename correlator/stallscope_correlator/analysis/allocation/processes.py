"""Which workloads had processes on each node's GPUs. That seldom changes, so it is kept as spans of time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from stallscope_correlator.analysis.signals.grid import key_of
from stallscope_correlator.common.workloads import UNNAMED

LONGEST_GAP_S = 5
"""A gap in the rows of up to one batch is filled from the seconds around it."""
CONTEXT_MIB = 2048
"""A process that only has a CUDA context open holds less GPU memory than this."""
_SPANS = pl.Schema(
    {"node": pl.String, "since": pl.Int64, "until": pl.Int64, "digest": pl.UInt64, "other_digest": pl.UInt64}
)


class GpuProcess(NamedTuple):
    gpu: str
    workload: str | None
    """None on a GPU that is free."""
    mig_share: float | None
    is_bystander: bool
    """It holds a little memory beside a real job, and does no work."""


class ProcessLog:
    def __init__(self) -> None:
        self._seconds = [pl.DataFrame(schema={"key": pl.UInt64, "t": pl.Int64, "digest": pl.UInt64, "since": pl.Int64})]
        self._by_digest: dict[int, tuple[str, frozenset[GpuProcess]]] = {}

    def add(self, holders: pl.LazyFrame, gpus: pl.LazyFrame) -> None:
        # Nobody can list the processes of a GPU that is lost, but a job may still hold it.
        lost = gpus.filter(col("lost") == 1).select("node", "t", "gpu")
        memory = col("memory_used_mib")
        has_more = memory.max().over(key_of("gpu"), "t") > pl.max_horizontal(memory, CONTEXT_MIB)
        is_bystander = has_more & (memory < CONTEXT_MIB) & (col("own_utilisation_pct").fill_null(0) == 0)
        is_bystander |= (col("workload") == UNNAMED) & (memory < CONTEXT_MIB)
        rows = (
            pl.concat([holders, lost], how="diagonal")
            .drop_nulls("gpu")
            .select(
                key_of("node"),
                *("t", "node", "gpu", "workload"),
                since=col("t") + 1 - col("interval_ms").fill_null(1000) // 1000,
                mig_share=col("card_share_permille") / 1000,
                is_bystander=(is_bystander & col("mig_instance").is_null()).fill_null(False),
            )
            .with_columns(digest=key_of("node", *GpuProcess._fields).sum().over("key", "t"))
            .collect()
        )
        self._seconds.append(seconds := rows.select("key", "t", "digest", "since").unique(["key", "t"]))
        if new := set(seconds["digest"].unique()) - self._by_digest.keys():
            found: dict[int, tuple[str, set[GpuProcess]]] = {}
            unknown = rows.filter(col("digest").is_in(pl.Series(list(new), dtype=pl.UInt64).implode()))
            for digest, node, *process in unknown.select("digest", "node", *GpuProcess._fields).unique().iter_rows():
                found.setdefault(digest, (node, set()))[1].add(GpuProcess(*process))
            self._by_digest |= {digest: (node, frozenset(some)) for digest, (node, some) in found.items()}

    def as_of_now(self) -> "ProcessLog":
        other = ProcessLog()
        other._seconds, other._by_digest = list(self._seconds), dict(self._by_digest)
        return other

    def forget_before(self, second: int) -> None:
        self._seconds = [kept := pl.concat(self._seconds).filter(col("t") >= second)]
        self._by_digest = {digest: self._by_digest[digest] for digest in kept["digest"].unique()}

    def spans(self, seconds: range) -> pl.DataFrame:
        """Rows of `_SPANS`. `with_digests` gives their processes."""
        near = (col("t") >= seconds.start - LONGEST_GAP_S - 1) & (col("since") < seconds.stop)
        rows = pl.concat(self._seconds).filter(near)
        if rows.is_empty():
            return _SPANS.to_frame()
        key, t, digests, starts = (column.to_numpy() for column in rows.sort("key", "t"))
        # A slow source's rows for one second can come in two batches.
        firsts = np.flatnonzero(np.append(True, (key[1:] != key[:-1]) | (t[1:] != t[:-1])))
        lowest, highest = np.minimum.reduceat(digests, firsts), np.maximum.reduceat(digests, firsts)
        key, ends, starts = key[firsts], t[firsts] + 1, np.minimum.reduceat(starts, firsts)
        # A scraped row stands for many seconds, but not for those that an earlier row has.
        same_node = key[1:] == key[:-1]
        np.maximum(starts[1:], ends[:-1], out=starts[1:], where=same_node)
        np.copyto(ends[:-1], starts[1:], where=same_node & (starts[1:] - ends[:-1] <= LONGEST_GAP_S))
        changes = (lowest[1:] != lowest[:-1]) | (highest[1:] != highest[:-1]) | (starts[1:] != ends[:-1])
        begins, finishes = np.append(True, changes), np.append(changes, True)
        nodes = [self._by_digest[digest][0] for digest in lowest[begins].tolist()]
        spans = pl.DataFrame(
            [nodes, starts[begins], ends[finishes], lowest[begins], highest[begins]], _SPANS, orient="col"
        )
        clipped = spans.with_columns(col("since", "until").clip(seconds.start, seconds.stop))
        return clipped.filter(col("since") < col("until"))

    def with_digests(self, digests: Iterable[int]) -> frozenset[GpuProcess]:
        return frozenset[GpuProcess]().union(*(self._by_digest[digest][1] for digest in digests))
