"""Schedules roll-ups and compaction: on Dask while it answers, and otherwise in the pipeline.

A separate thread talks to Dask and reads its results, so the pipeline never waits for it.
"""

import logging
import math
import threading
import time
import zlib
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallscope_correlator.common.settings.dask import DaskSettings
from stallscope_correlator.store import staging
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.housekeeping import table_task
from stallscope_correlator.store.housekeeping.manifest_patch import ManifestPatch
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.housekeeping.workers import ClusterError, Workers, open_workers, require_dask
from stallscope_correlator.store.writer import READERS_GRACE_S, Store

log = logging.getLogger(__name__)


class TaskTimings(NamedTuple):
    poll_s: float = 1
    silence_s: float = 30
    """After this long without an answer from Dask, the pipeline does the work itself."""
    task_s: float = READERS_GRACE_S
    retry_s: float = 60


DEFAULT_TIMINGS = TaskTimings()


class _Running(NamedTuple):
    outcome: Future[ManifestPatch]
    area: staging.StagingArea
    began: float


class TaskScheduler(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._due = threading.Event()
        self._fetched = deque[tuple[ManifestPatch, dict[DataFile, bytes]]]()
        self._trusted_until = -math.inf
        self._workers: Workers | None = None
        self.patches = Counter(published=0, outdated=0)

    @property
    def uses_dask(self) -> bool:
        return time.monotonic() < self._trusted_until

    @property
    def workers(self) -> Workers | None:
        """The cluster, for as long as it answers."""
        return self._workers if self.uses_dask else None

    def roll_up(self) -> bool:
        """Called once a minute. Returns whether more rows are waiting."""
        if not self.uses_dask:
            return roll_up(self._store)
        self._due.set()
        return False

    def compact(self) -> None:
        """Called in every cycle."""
        while self._fetched:
            try:
                self._publish(*self._fetched[0])
            finally:
                self._fetched.popleft()
        if not self.uses_dask:
            compact(self._store)

    @contextmanager
    def using_dask(self, settings: DaskSettings, timings: TaskTimings = DEFAULT_TIMINGS) -> Iterator[None]:
        stop = threading.Event()
        if settings.scheduler:
            require_dask()
            # A daemon, because a scheduler that hangs must not keep the correlator from stopping.
            threading.Thread(
                target=self._connect_loop, args=(settings, timings, stop), name="dask", daemon=True
            ).start()
        try:
            yield
        finally:
            stop.set()

    def collect(self) -> Iterator[Metric]:
        name = "stallscope_correlator_dask"
        yield GaugeMetricFamily(f"{name}_up", "Whether Dask does the roll-ups and compaction.", self.uses_dask)
        tasks = CounterMetricFamily(f"{name}_tasks", "Tasks that came back with new files.", labels=["outcome"])
        for outcome, count in self.patches.items():
            tasks.add_metric([outcome], count)
        yield tasks

    def _publish(self, patch: ManifestPatch, contents: dict[DataFile, bytes]) -> None:
        if applies := patch.applies_to(self._store.manifest):
            with self._store.change() as change:
                patch.apply(change, lambda file: change.add_file(file, contents[file]))
        self.patches["published" if applies else "outdated"] += 1

    def _connect_loop(self, settings: DaskSettings, timings: TaskTimings, stop: threading.Event) -> None:
        last_reason = None
        while not stop.is_set():
            published = self.patches["published"]
            try:
                with open_workers(settings) as workers:
                    self._dispatch(workers, timings, stop)
            except Exception as error:
                if (reason := str(error) or repr(error)) != last_reason or self.patches["published"] > published:
                    log.warning("the correlator rolls up and compacts by itself until Dask works: %s", reason)
                last_reason = reason
            stop.wait(timings.retry_s)

    def _dispatch(self, workers: Workers, timings: TaskTimings, stop: threading.Event) -> None:
        running: dict[str, _Running] = {}
        self._workers = workers
        try:
            while not stop.wait(timings.poll_s):
                if not workers.slots():
                    raise ClusterError("the scheduler has no workers")
                self._trusted_until = time.monotonic() + timings.silence_s
                for table, task in list(running.items()):
                    if task.outcome.done():
                        self._fetch(running.pop(table))
                    elif time.monotonic() - task.began > timings.task_s:
                        raise ClusterError(f"the task for {table} took over {timings.task_s:g} s")
                if self._due.is_set() and not self._fetched:
                    self._due.clear()
                    by_table = table_task.split_by_table(staging.portable(self._store.snapshot()))
                    running |= {
                        table: _start(workers, table, by_table[table]) for table in by_table if table not in running
                    }
        finally:
            self._trusted_until = -math.inf

    def _fetch(self, task: _Running) -> None:
        if (patch := task.outcome.result()).removed:
            contents = {file: task.area.source.content(file) for file in patch.staged}
            if damaged := [file.path for file in contents if zlib.crc32(contents[file]) != file.checksum]:
                raise ClusterError(f"{damaged[0]} is damaged")
            self._fetched.append((patch, contents))
            task.area.clear()


def _start(workers: Workers, table: str, snapshot: Snapshot) -> _Running:
    # The name is reused, so the next task clears what a failed one left.
    area = staging.StagingArea(snapshot, f"upkeep-{table}")
    return _Running(workers.submit(partial(table_task.roll_up_and_compact, snapshot, area)), area, time.monotonic())
