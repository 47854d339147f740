"""Takes a step from stored rows: in this process, or split by job among the workers of a Dask cluster."""

import logging
import time
import zlib
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, replace
from functools import partial

import polars as pl
from polars import col

from stallscope_correlator.analysis.driver import results
from stallscope_correlator.analysis.signals.readings import Readings
from stallscope_correlator.analysis.state import State
from stallscope_correlator.analysis.step import Step, StepInputs, advance
from stallscope_correlator.store import staging
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.housekeeping.workers import Workers
from stallscope_correlator.store.writer import READERS_GRACE_S

LIVE_WITHIN_S = 4
"""A page must not wait for the cluster for longer than this."""
RETRY_S = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    """It changes nothing, so it may run twice, late or never."""

    snapshot: Snapshot
    state: State
    startup_grace_s: int
    keep_at: Sequence[int]
    until: int
    provisional: bool = False
    jobs: Collection[str] | None = None
    nodes: Collection[str] | None = None
    """The jobs to analyse, and the nodes on which they are. By default, all."""

    def run(self, shard: int = 0, shards: int = 1, others: Collection[str] = ()) -> Step:
        """`others` are the jobs that the states of the other shards have."""

        def choose(spans: pl.DataFrame) -> list[str]:
            first_nodes = spans.drop_nulls("job").group_by("job").agg(col("node").min()).iter_rows()
            return [
                job
                for job, node in first_nodes
                if _shard_of(node, shards) == shard and job not in others and (self.jobs is None or job in self.jobs)
            ]

        own = Readings(self.snapshot, self.nodes)
        is_whole = shards == 1 and self.jobs is None
        inputs = StepInputs(
            own, own if is_whole else Readings(self.snapshot), self.startup_grace_s, None if is_whole else choose
        )
        return advance(self.state, inputs, self.keep_at, self.until, provisional=self.provisional)


class Shards:
    def __init__(self, workers: Callable[[], Workers | None], live_from_nodes: int = 0) -> None:
        """`workers` gives the cluster for as long as it answers."""
        self._workers = workers
        self._live_from_nodes = live_from_nodes
        self._failed_at = -float("inf")
        self.steps = 0
        """How many the cluster has taken."""

    def advance_live(self, task: Task) -> Step | None:
        """None if the cluster cannot do it, so that the caller does."""
        # A bucket lacks the newest rows, so the workers need the data directory itself.
        if len(task.snapshot.manifest.latest) < self._live_from_nodes or task.snapshot.manifest.origin:
            return None
        return self._advance(task, LIVE_WITHIN_S, changes=0)

    def advance_past(self, task: Task, changes: int) -> Step | None:
        """Workers that read a bucket need its manifest to have so many `changes`."""
        return self._advance(task, READERS_GRACE_S, changes)

    def _advance(self, task: Task, within_s: float, changes: int) -> Step | None:
        if not (workers := self._workers()) or time.monotonic() < self._failed_at + RETRY_S:
            return None
        try:
            snapshot = staging.portable(task.snapshot)
            seen = snapshot.manifest
            is_behind = seen.remote and (seen.changes < changes or seen.final_until < task.keep_at[-1])
            if is_behind or not (count := workers.slots()):
                return None
            futures = [workers.submit(each) for each in _split(replace(task, snapshot=snapshot), count)]
            if wait(futures, within_s).not_done:
                raise TimeoutError(f"a task took over {within_s:g} s")
            steps = [future.result() for future in futures]
        except Exception as error:
            log.warning("analysis runs in this process for a while, because Dask failed: %s", error or repr(error))
            self._failed_at = time.monotonic()
            return None
        self.steps += 1
        states = [State.joined(some) for some in zip(*(step.states for step in steps), strict=True)]
        return Step(
            states, results.joined([step.final for step in steps]), results.joined([step.provisional for step in steps])
        )


def _split(task: Task, shards: int) -> list[Callable[[], Step]]:
    """Jobs that share a node mostly share a shard, so that few rows are read twice."""
    state = task.state
    first_nodes = dict(state.last_seen.group_by("job").agg(col("node").min()).iter_rows())
    places = {job: _shard_of(first_nodes.get(job, ""), shards) for job in state.jobs}
    own = [{job for job, place in places.items() if place == shard} for shard in range(shards)]
    return [
        partial(replace(task, state=state.only(jobs)).run, shard, shards, places.keys() - jobs)
        for shard, jobs in enumerate(own)
    ]


def _shard_of(node: str, shards: int) -> int:
    return zlib.crc32(node.encode()) % shards
