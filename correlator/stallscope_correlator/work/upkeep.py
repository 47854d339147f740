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

from stallscope_correlator.history.roll_up import roll_up
from stallscope_correlator.settings.dask import DaskSettings
from stallscope_correlator.store import staging
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import Part
from stallscope_correlator.store.writer import READERS_GRACE_S, Store
from stallscope_correlator.work import tidying
from stallscope_correlator.work.patch import Patch
from stallscope_correlator.work.workers import ClusterError, Workers, open_workers, require_dask

log = logging.getLogger(__name__)


class Pace(NamedTuple):
    look_s: float = 1
    silence_s: float = 30
    """After this long without a word from the scheduler, the pipeline takes the work back."""
    task_s: float = READERS_GRACE_S
    retry_s: float = 60


USUAL_PACE = Pace()


class _Running(NamedTuple):
    outcome: Future[Patch]
    area: staging.Area
    began: float


class Upkeep(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._due = threading.Event()
        self._fetched = deque[tuple[Patch, dict[Part, bytes]]]()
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
    def helped_by(self, settings: DaskSettings, pace: Pace = USUAL_PACE) -> Iterator[None]:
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

    def _publish(self, patch: Patch, files: dict[Part, bytes]) -> None:
        if applies := patch.applies_to(self._store.manifest):
            with self._store.change() as change:
                patch.apply(change, lambda part: change.add_file(part, files[part]))
        self.patches["published" if applies else "outdated"] += 1

    def _keep_trying(self, settings: DaskSettings, pace: Pace, stop: threading.Event) -> None:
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

    def _hand_out(self, workers: Workers, pace: Pace, stop: threading.Event) -> None:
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
                    shares = tidying.shares(staging.portable(self._store.snapshot()))
                    running |= {
                        table: _start(workers, table, shares[table]) for table in shares if table not in running
                    }
        finally:
            self._trusted_until = -math.inf

    def _fetch(self, task: _Running) -> None:
        if (patch := task.outcome.result()).removed:
            files = {part: task.area.source.content(part) for part in patch.staged}
            if damaged := [part.path for part in files if zlib.crc32(files[part]) != part.checksum]:
                raise ClusterError(f"{damaged[0]} is damaged")
            self._fetched.append((patch, files))
            task.area.clear()


def _start(workers: Workers, table: str, share: Snapshot) -> _Running:
    area = staging.Area(share, f"upkeep-{table}")  # So what a failed task leaves goes with the next one's files.
    return _Running(workers.submit(partial(tidying.tidy, share, area)), area, time.monotonic())
