"""Keeps the workers busy until every piece is right, and hands the results over."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.analysis.reanalysis import store_access, swap
from stallscope_correlator.analysis.reanalysis.chunk import Chunk, analyse
from stallscope_correlator.analysis.reanalysis.journal import discard, resumed, undisturbed_until
from stallscope_correlator.analysis.reanalysis.plan import ChunkPlan, PlanProgress, check_range, check_undamaged, shown
from stallscope_correlator.analysis.reanalysis.states import ChunkRequest, States
from stallscope_correlator.store import staging
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.housekeeping.workers import ClusterError, Workers

LOOK_S = 5
TRIES = 3
"""A piece fails if compaction removes a file that it reads, and an offer if the correlator has just moved on."""
OFFERS = 10

Watcher = Callable[[PlanProgress, int], None]
"""It is told how things stand, and how many tasks can run at once."""


class _Running(NamedTuple):
    order: ChunkRequest
    basis: dict[int, str]


def reanalyse(
    folder: Path, since: int, until: int, startup_grace_s: int, workers: Workers, watch: Watcher
) -> PlanProgress:
    check_range(Snapshot.of(folder), since, until)
    with ExitStack() as stack:
        try:
            stack.enter_context(disk.exclusive(folder / swap.FOLDER))
        except disk.InUseError:
            raise UserError(f"{folder} is already being reanalysed") from None
        (folder / swap.OFFERED).unlink(missing_ok=True)
        return _Reanalysis(folder, since, until, startup_grace_s).run(workers, watch)


class _Reanalysis:
    def __init__(self, folder: Path, since: int, until: int, startup_grace_s: int) -> None:
        self._folder, self._since, self._until, self._startup_grace_s = folder, since, until, startup_grace_s
        self._snapshot = store_access.caught_up(folder)
        self._area = staging.StagingArea(self._snapshot, "reanalysis")
        self._states = States(self._area)
        self._journal = resumed(self._area, self._snapshot, startup_grace_s)
        self._failures: list[ChunkRequest] = []

    def run(self, workers: Workers, watch: Watcher) -> PlanProgress:
        for _ in range(OFFERS):
            standing = self._complete(workers, watch)
            prepared = swap.prepare(self._snapshot, self._area, self._journal.basis, standing)
            if store_access.offer(self._folder, prepared, self._startup_grace_s):
                discard(self._area)
                return standing
            time.sleep(1)  # A bucket is a moment behind.
        raise UserError("the correlator did not take the results; see its log. Run this again to carry on")

    def _complete(self, workers: Workers, watch: Watcher) -> PlanProgress:
        running: dict[Future[Chunk], _Running] = {}
        while True:
            self._snapshot = store_access.published(self._folder)
            self._journal.keep_up_with(self._snapshot.manifest)
            for outcome in [each for each in running if each.done()]:
                self._note(outcome, running.pop(outcome))
            standing = ChunkPlan(self._snapshot, self._journal, self._states, self._since, self._until).standing()
            check_undamaged(self._snapshot, standing)
            watch(standing, slots := workers.slots())
            if not standing.orders:
                return standing
            for order in standing.orders:
                if len(running) < slots and not any(self._states.alike(order, each.order) for each in running.values()):
                    task = partial(analyse, self._snapshot, self._area, self._startup_grace_s, order)
                    running[workers.submit(task)] = _Running(order, self._journal.basis)
            if running:
                wait(running, LOOK_S, FIRST_COMPLETED)
            else:
                time.sleep(LOOK_S)

    def _note(self, outcome: Future[Chunk], task: _Running) -> None:
        try:
            piece = outcome.result()
        except CancelledError:
            raise ClusterError("lost the Dask scheduler") from None
        except Exception as error:
            self._failures.append(task.order)
            if self._failures.count(task.order) >= TRIES:
                raise UserError(f"the piece from {shown(task.order.first)} failed: {error}") from error
            return
        if piece.order.last <= undisturbed_until(task.basis, self._snapshot.manifest):
            self._journal.pieces.append(piece)
            self._journal.save(self._area)
