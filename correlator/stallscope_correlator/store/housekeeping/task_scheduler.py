"""A running correlator's roll-ups and compaction. Dask does them while it answers, and the pipeline at other times.

Only a thread of its own talks to the cluster or reads what it staged, so the pipeline never waits for either.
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
    look_s: float = 1
    silence_s: float = 30
    """After this long without a word from the scheduler, the pipeline takes the work back."""
    task_s: float = READERS_GRACE_S
    retry_s: float = 60


USUAL_PACE = TaskTimings()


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
        self.patches = Counter(published=0, outdated=0)

    @property
    def is_helped(self) -> bool:
        return time.monotonic() < self._trusted_until

    def roll_up(self) -> bool:
        """For each minute. Returns whether more rows are waiting."""
        if not self.is_helped:
            return roll_up(self._store)
        self._due.set()
        return False

    def compact(self) -> None:
        """For each cycle."""
        while self._fetched:
            try:
                self._publish(*self._fetched[0])
            finally:
                self._fetched.popleft()
        if not self.is_helped:
            compact(self._store)

    @contextmanager
    def helped_by(self, settings: DaskSettings, pace: TaskTimings = USUAL_PACE) -> Iterator[None]:
        stop = threading.Event()
        if settings.scheduler:
            require_dask()
            # A daemon, because a scheduler that hangs must not keep the correlator from stopping.
            threading.Thread(target=self._keep_trying, args=(settings, pace, stop), name="dask", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def collect(self) -> Iterator[Metric]:
        name = "stallscope_correlator_dask"
        yield GaugeMetricFamily(f"{name}_up", "Whether Dask does the roll-ups and compaction.", self.is_helped)
        tasks = CounterMetricFamily(f"{name}_tasks", "Tasks that came back with new files.", labels=["outcome"])
        for outcome, count in self.patches.items():
            tasks.add_metric([outcome], count)
        yield tasks

    def _publish(self, patch: ManifestPatch, contents: dict[DataFile, bytes]) -> None:
        if applies := patch.applies_to(self._store.manifest):
            with self._store.change() as change:
                patch.apply(change, lambda file: change.add_file(file, contents[file]))
        self.patches["published" if applies else "outdated"] += 1

    def _keep_trying(self, settings: DaskSettings, pace: TaskTimings, stop: threading.Event) -> None:
        last_reason = None
        while not stop.is_set():
            published = self.patches["published"]
            try:
                with open_workers(settings) as workers:
                    self._hand_out(workers, pace, stop)
            except Exception as error:
                if (reason := str(error) or repr(error)) != last_reason or self.patches["published"] > published:
                    log.warning("the correlator rolls up and compacts by itself until Dask works: %s", reason)
                last_reason = reason
            stop.wait(pace.retry_s)

    def _hand_out(self, workers: Workers, pace: TaskTimings, stop: threading.Event) -> None:
        running: dict[str, _Running] = {}
        try:
            while not stop.wait(pace.look_s):
                if not workers.slots():
                    raise ClusterError("the scheduler has no workers")
                self._trusted_until = time.monotonic() + pace.silence_s
                for table, task in list(running.items()):
                    if task.outcome.done():
                        self._fetch(running.pop(table))
                    elif time.monotonic() - task.began > pace.task_s:
                        raise ClusterError(f"the task for {table} took over {pace.task_s:g} s")
                if self._due.is_set() and not self._fetched:
                    self._due.clear()
                    shares = table_task.shares(staging.portable(self._store.snapshot()))
                    running |= {
                        table: _start(workers, table, shares[table]) for table in shares if table not in running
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


def _start(workers: Workers, table: str, share: Snapshot) -> _Running:
    area = staging.StagingArea(share, f"upkeep-{table}")  # So what a failed task leaves goes with the next one's files.
    return _Running(workers.submit(partial(table_task.tidy, share, area)), area, time.monotonic())
