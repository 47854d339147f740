"""Stores the accounts by team and day, so that `team_usage` over a year need not join every job to its ledger."""

import math
import time
from collections.abc import Callable

import polars as pl
from msgspec.structs import replace

from stallscope_collector.clock import HOUR
from stallscope_correlator.store import database
from stallscope_correlator.store.compaction import MOST_MERGES
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import VERSION, Manifest
from stallscope_correlator.store.query import define, team_day_blocks
from stallscope_correlator.store.query.team_day_blocks import BLOCK_S
from stallscope_correlator.store.schemas import conform
from stallscope_correlator.store.writer import Store, encoded


class TeamDays:
    """Checks only once an hour, because each long job that ends outdates all the blocks in which it ran."""

    def __init__(self, store: Store, now: Callable[[], float] = time.time) -> None:
        self._store = store
        self._now = now
        self._checked = -math.inf
        self._outdated: list[int] = []

    def step(self) -> bool:
        """Make at most one block, and return whether more are waiting."""
        if not self._outdated and abs(self._now() - self._checked) >= HOUR:
            self._checked = self._now()
            self._outdated = team_day_blocks.outdated(self._store.snapshot(), int(self._checked))
        if self._outdated:
            _make(self._store, self._outdated.pop(0))
        return bool(self._outdated)


def _make(store: Store, first: int) -> None:
    snapshot, end = store.snapshot(), first + BLOCK_S
    with store.change() as change:
        for file in snapshot.files("team_days", first, first):
            change.manifest.files.remove(file)
        if sources := team_day_blocks.sources(snapshot, end).get(first):
            only_those = Manifest(VERSION, loose=sources, origin=snapshot.manifest.origin)
            file, content = encoded("team_days", _summed(Snapshot(store.folder, only_those), first, end), MOST_MERGES)
            change.add_file(replace(file, made_from=team_day_blocks.digest(sources)), content)


def _summed(snapshot: Snapshot, first: int, end: int) -> pl.DataFrame:
    query = database.sql_file(__package__, "team_days").format(lo=first * 1000, hi=end * 1000)
    with database.connect() as connection:
        define(connection, snapshot, query)
        return conform("team_days", pl.DataFrame(connection.sql(query)))
