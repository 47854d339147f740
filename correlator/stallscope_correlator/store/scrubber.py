"""Finds damaged files by their checksums: at once after a stage has failed, and otherwise in slow rounds."""

import logging
import math
import random
import time
from collections.abc import Callable, Iterable, Iterator

from stallscope_collector.errors import UserError
from stallscope_correlator.store import damage, index_repair
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.writer import Store

BYTES_PER_STEP = 8 * 2**20
BYTES_PER_SEARCH = 256 * 2**20
BYTES_PER_OPENING = 2**16
"""What it costs to open a file, however small."""
ROUNDS_APART_S, SEARCHES_APART_S = 86_400, 60
MOST_MISSING = 100
"""More than this is likelier a file system that is not mounted, and dropping files cannot be undone."""

log = logging.getLogger(__name__)


class Scrubber:
    def __init__(self, store: Store, now: Callable[[], float], monotonic: Callable[[], float] = time.monotonic) -> None:
        self._store = store
        self._now = now
        self._monotonic = monotonic
        self._round: Iterator[DataFile] = iter(())
        self._last = dict.fromkeys(("round", "records", "search"), -math.inf)
        self._has_failed = False
        self._unsearched: Iterator[DataFile] = iter(())
        self._some_are_absent = False
        self._quarantine_changed_ns = 0

    def suspect(self, stage: str, error: BaseException) -> None:
        """A stage has failed, perhaps because of a damaged file."""
        log.debug("checking files, because %s failed: %r", stage, error)
        self._has_failed = True

    def step(self) -> None:
        if self._has_failed and self._is_due("search", SEARCHES_APART_S):
            self._search()
        if self._is_due("records", SEARCHES_APART_S):  # Services read these often, and report no failure.
            self._check(file for file in self._store.manifest.loose if file.last == FOREVER)
        if some := list(_up_to(BYTES_PER_STEP, self._round)):
            self._check(some)
        elif self._is_due("round", ROUNDS_APART_S):
            self._round = self._every_file()
            self._check(_up_to(BYTES_PER_STEP, self._round))
        if self._quarantine_has_changed() or self._some_are_absent:
            self._drop_absent_files()

    def _search(self) -> None:
        """Stages mostly read the newest files. While failures go on, each search also goes further back."""
        self._has_failed, self._some_are_absent = False, True
        for index in self._store.manifest.indexes:
            index_repair.repair(self._store.snapshot(), index)
        newest_first = iter(sorted(damage.local_files(self._store.snapshot()), key=lambda file: -file.last))
        self._check(_up_to(BYTES_PER_SEARCH, newest_first))
        listed = self._store.manifest.paths(evicted=False)
        if older := list(_up_to(BYTES_PER_SEARCH, (file for file in self._unsearched if file.path in listed))):
            self._check(older)
        else:
            self._unsearched = newest_first

    def _every_file(self) -> Iterator[DataFile]:
        """In any order, so that restarts leave none out. Files that were replaced meanwhile are skipped."""
        manifest = self._store.manifest
        for file in random.sample(manifest.loose, len(manifest.loose)):
            if any(each.path == file.path for each in self._store.manifest.loose):
                yield file
        for index in random.sample(manifest.indexes, len(manifest.indexes)):
            if index in self._store.manifest.indexes:
                index_repair.repair(self._store.snapshot(), index)
                yield from () if index.evicted else manifest.listed_in(index)

    def _check(self, files: Iterable[DataFile]) -> None:
        for file in filter(self._store.manifest.is_local, files):
            if not damage.is_intact(self._store.folder, file):
                self._some_are_absent = True
                damage.quarantine(self._store.folder, file)

    def _quarantine_has_changed(self) -> bool:
        """`stallscope verify` moves files there from another process."""
        quarantine, before = self._store.folder / damage.FOLDER, self._quarantine_changed_ns
        self._quarantine_changed_ns = quarantine.stat().st_mtime_ns if quarantine.exists() else 0
        return self._quarantine_changed_ns != before

    def _drop_absent_files(self) -> None:
        folder, self._some_are_absent = self._store.folder, True
        absent = damage.absent_files(self._store.snapshot())
        if (missing := sum(not damage.quarantine_path(folder, file).exists() for file in absent)) > MOST_MISSING:
            raise UserError(
                f"{missing} files are missing from {folder}. Put them back, or else stop the correlator "
                "and run `stallscope verify --set-aside`"
            )
        damage.drop_from_manifest(self._store, absent, int(self._now()))
        self._some_are_absent = False

    def _is_due(self, work: str, apart_s: float) -> bool:
        if is_due := self._monotonic() >= self._last[work] + apart_s:
            self._last[work] = self._monotonic()
        return is_due


def _up_to(budget: int, files: Iterable[DataFile]) -> Iterator[DataFile]:
    for file in files:
        yield file
        if (budget := budget - file.bytes - BYTES_PER_OPENING) <= 0:
            return
