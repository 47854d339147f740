"""Looks for damaged files: at once when work has failed, and otherwise through all of them at a gentle pace."""

import math
import random
import time
from collections.abc import Callable, Iterable, Iterator

from stallscope_collector.errors import UserError
from stallscope_correlator.store import damage, reindexing
from stallscope_correlator.store.manifest import FOREVER, Part
from stallscope_correlator.store.writer import Store

BYTES_PER_STEP = 8 * 2**20
BYTES_PER_SEARCH = 256 * 2**20
BYTES_PER_OPENING = 2**16
"""What it costs to open a file, however small."""
ROUNDS_APART_S, SEARCHES_APART_S = 86_400, 60
MOST_MISSING = 100
"""More than this is likelier a file system that is not mounted, and giving files up cannot be undone."""


class Patrol:
    def __init__(self, store: Store, now: Callable[[], float], monotonic: Callable[[], float] = time.monotonic) -> None:
        self._store = store
        self._now = now
        self._monotonic = monotonic
        self._round: Iterator[Part] = iter(())
        self._last = dict.fromkeys(("round", "records", "search"), -math.inf)
        self._complaints: dict[str, str] = {}
        self._some_are_absent = False
        self._aside_changed_ns = 0

    def suspect(self, stage: str, error: BaseException) -> None:
        """A stage has failed, perhaps for a file's sake."""
        self._complaints[stage] = str(error)

    def step(self) -> None:
        if self._complaints and self._is_due("search", SEARCHES_APART_S):
            self._search()
        if self._is_due("records", SEARCHES_APART_S):  # Services read these all the time, and complain to nobody.
            self._examine(part for part in self._store.manifest.loose if part.last == FOREVER)
        if some := list(_up_to(BYTES_PER_STEP, self._round)):
            self._examine(some)
        elif self._is_due("round", ROUNDS_APART_S):
            self._round = self._every_part()
            self._examine(_up_to(BYTES_PER_STEP, self._round))
        if self._aside_has_changed() or self._some_are_absent:
            self._give_up_the_absent()

    def _search(self) -> None:
        """An error does not always name its file, but the newest are the ones that work reads."""
        said, self._complaints, self._some_are_absent = " ".join(self._complaints.values()), {}, True
        self._examine(_up_to(BYTES_PER_SEARCH, sorted(self._store.manifest.loose, key=lambda part: -part.last)))
        for index in (each for each in self._store.manifest.indexes if each.path in said):
            reindexing.mend(self._store.snapshot(), index)
        self._examine(part for part in damage.local_parts(self._store.snapshot()) if part.path in said)

    def _every_part(self) -> Iterator[Part]:
        """In any order, so that restarts leave none out. What has been replaced by its turn is passed over."""
        manifest = self._store.manifest
        for part in random.sample(manifest.loose, len(manifest.loose)):
            if any(each.path == part.path for each in self._store.manifest.loose):
                yield part
        for index in random.sample(manifest.indexes, len(manifest.indexes)):
            if index in self._store.manifest.indexes:
                reindexing.mend(self._store.snapshot(), index)
                yield from () if index.evicted else manifest.listed_in(index)

    def _examine(self, parts: Iterable[Part]) -> None:
        for part in filter(self._store.manifest.is_local, parts):
            if not damage.is_intact(self._store.folder, part):
                self._some_are_absent = True
                damage.move_aside(self._store.folder, part)

    def _aside_has_changed(self) -> bool:
        """`stallscope verify` moves files there from another process."""
        aside, before = self._store.folder / damage.FOLDER, self._aside_changed_ns
        self._aside_changed_ns = aside.stat().st_mtime_ns if aside.exists() else 0
        return self._aside_changed_ns != before

    def _give_up_the_absent(self) -> None:
        folder, self._some_are_absent = self._store.folder, True
        absent = damage.absent_parts(self._store.snapshot())
        if (missing := sum(not damage.place_aside(folder, part).exists() for part in absent)) > MOST_MISSING:
            raise UserError(
                f"{missing} files are missing from {folder}. Put them back, or else stop the correlator "
                "and run `stallscope verify --set-aside`"
            )
        damage.give_up(self._store, absent, int(self._now()))
        self._some_are_absent = False

    def _is_due(self, work: str, apart_s: float) -> bool:
        if is_due := self._monotonic() >= self._last[work] + apart_s:
            self._last[work] = self._monotonic()
        return is_due


def _up_to(budget: int, parts: Iterable[Part]) -> Iterator[Part]:
    for part in parts:
        yield part
        if (budget := budget - part.bytes - BYTES_PER_OPENING) <= 0:
            return
