"""Reads the alarms and readings of shared parts: cooling loops, racks, feeds and the uplinks of switches."""

from functools import cache, cached_property
from typing import Any, NamedTuple

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.analysis.culprits.method_cache import cached
from stallscope_correlator.store import database, node_names
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.schemas import RECORDS

MEMORY_S = 15 * MINUTE
"""How far back a part's own readings are compared."""
ALARMED_KINDS = ("cooling_loop", "rack", "feed")


class BadUplink(NamedTuple):
    leaf: str
    name: str
    spine: str | None
    story: str


class OwnReports:
    def __init__(self, snapshot: Snapshot, end: int) -> None:
        self._snapshot, self._end = snapshot, end
        self.alarms = cached(self._alarms)

    @cached_property
    def bad_uplinks(self) -> list[BadUplink]:
        return list(map(BadUplink._make, self._rows("uplinks")))

    def _alarms(self, kinds: tuple[str, ...]) -> dict[Part, str]:
        """The strongest evidence first."""
        found = [
            (-strength, Part(kind, name), story)
            for kind in ALARMED_KINDS
            if kind in kinds
            for name, strength, story in self._rows(f"alarms/{kind}")
            if story
        ]
        return {part: story for _, part, story in sorted(found)}

    def _rows(self, name: str) -> list[tuple[Any, ...]]:
        query, since = database.sql_file(__package__, name), self._end - MEMORY_S
        tables = database.sql_header(query)["tables"]
        if not any(self._snapshot.files(table, since, self._end) for table in tables if table not in RECORDS):
            return []
        with _database().cursor() as cursor:
            database.reach(cursor, self._snapshot)
            cursor.execute(node_names.macro(self._snapshot, temporary=True))
            for table in tables:
                rows = self._snapshot.select(table, since, self._end)
                if table not in RECORDS:
                    rows = (
                        f"SELECT *, epoch(time)::BIGINT - 1 AS t FROM ({rows}) WHERE t >= {since} AND t < {self._end}"
                    )
                cursor.execute(f"CREATE TEMP VIEW {table} AS {rows}")
            return cursor.execute(query, {"until": self._end}).fetchall()


@cache
def _database() -> Connection:
    return database.connect_for_cycles()
