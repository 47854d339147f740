"""The GPUs, nodes and workloads of each job, as rows with a mask of when they were the job's."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from polars import col

from stallscope_correlator.analysis.signals.arrays import Grouping, Mask
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.grid import key_of
from stallscope_correlator.analysis.signals.shared_gpus import slice_name


class Members:
    def __init__(self, rows: pl.DataFrame, mask: Mask, jobs: int) -> None:
        """`rows` has `index`, the job's place in the list of jobs, and `key`."""
        self.rows = rows
        self.mask = mask
        self._jobs = jobs

    @cached_property
    def by_job(self) -> Grouping:
        return Grouping(self.rows["index"].to_numpy(), self._jobs)


class JobMembers:
    def __init__(self, jobs: list[str], spans: pl.DataFrame, seconds: range) -> None:
        self.jobs = jobs
        self.seconds = seconds
        numbered = pl.DataFrame({"job": jobs}, {"job": pl.String}).with_row_index()
        self._spans = spans.join(numbered, "job").with_columns(
            is_used=col("workload").is_not_null(),
            # The card's own counters say nothing about one of several jobs.
            device=pl.when(col("share") < 1).then(slice_name("gpu", col("workload").fill_null(""))).otherwise("gpu"),
        )
        self.gpus = self._members(["node", "gpu", "device", "granted_node", "share", "is_used"], ["device"], step_s=1)
        """Their mask is by the second, and the others' by the block."""
        self.nodes = self._members(["node"], ["node"], BLOCK_S)
        self.workloads = self._members(["node", "workload"], ["node", "workload"], BLOCK_S, col("is_used"))

    def vacated_gpu(self, job: int, end: int) -> int | None:
        """The row of a GPU from which the job's process has gone before `end`."""
        gpus, second = self.gpus, end - self.seconds.start - 1
        is_own, is_used = gpus.by_job.group_of_row == job, gpus.rows["is_used"].to_numpy()
        has_left = is_own & is_used & gpus.mask[:, :second].any(1) & ~gpus.mask[:, second]
        rows = [*np.flatnonzero(has_left), *np.flatnonzero(is_own & ~is_used & gpus.mask[:, second])]
        return int(rows[0]) if rows else None

    def _members(self, columns: list[str], key: Sequence[str], step_s: int, which: pl.Expr | bool = True) -> Members:
        # Sorted, so that sums are taken in the same order however the rows came.
        spans = self._spans.filter(which).sort("index", *columns)
        row = spans.select(pl.struct("index", *columns).rle_id()).to_series().to_numpy()
        rows = spans[np.flatnonzero(np.diff(row, prepend=-1))].select("index", *columns, key_of(*key))
        changes = np.zeros((len(rows), len(self.seconds) // step_s + 1), np.int16)
        since, until = (spans[name].to_numpy() - self.seconds.start for name in ("since", "until"))
        np.add.at(changes, (row, since // step_s), 1)
        np.add.at(changes, (row, -(-until // step_s)), -1)
        return Members(rows, changes.cumsum(axis=1, dtype=np.int16)[:, :-1] > 0, len(self.jobs))
