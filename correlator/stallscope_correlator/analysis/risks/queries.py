"""Runs the risk queries over the rows of a span of time. Each table has a column `t`: its time in Unix seconds."""

import re
from collections.abc import Collection
from functools import cache
from typing import Any

import polars as pl

from stallscope_correlator.analysis.risks.episodes import minute
from stallscope_correlator.analysis.risks.kind import kinds
from stallscope_correlator.store import database
from stallscope_correlator.store.data_files import overlaps
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.schemas import RECORDS, RESULTS, TELEMETRY

# These have a row for each device and second, nearly all healthy. Only the rows that can matter are kept.
PREFILTERED = "gpu", "rdma_port", "nic_flow"
# No query compares one node's rows of these with another's.
OF_ONE_NODE = *PREFILTERED, "gpu_counters", "gpu_holder", "gpu_info", "pci_device", "platform", "source_health"


def sql(name: str) -> str:
    return database.sql_file(__package__, f"sql/{name}")


def _tables_in(query: str) -> list[str]:
    return list(database.sql_header(query)["tables"])


@cache
def _columns_used(table: str) -> str:
    """Those whose name is a word of any query on the table. One too many only costs time."""
    queries = [*(kind.sql for kind in kinds()), sql("versions"), sql("departures"), sql("ended_jobs")]
    words = {word for query in queries if table in _tables_in(query) for word in re.findall(r"\w+", query)}
    return ", ".join(f'"{name}"' for name in TELEMETRY[table] if name in words or name == "node")


@cache
def _database() -> Connection:
    """Opening one costs more than most calls do. It holds macros alone: each span has its own temporary tables."""
    connection = database.connect_for_cycles()
    connection.execute(database.sql_file("stallscope_correlator.store.query", "macros/_cgroup_name"))
    return connection.execute(sql("macros"))


class RiskQueries:
    """The rows after `since`, up to `until`, and the records that have not ended."""

    def __init__(
        self, snapshot: Snapshot, nodes: Collection[str] | None, watched_nodes: Collection[str], since: int, until: int
    ) -> None:
        """`nodes` may name the only ones that have new rows in the span."""
        self.until = until
        self._nodes = nodes
        self._since = since
        self._snapshot = snapshot
        self._watched_nodes = watched_nodes
        self._connection = _database().cursor()
        database.reach(self._connection, snapshot)
        self._loaded: set[str] = set()
        self._filled = {each.table for each in snapshot.manifest.files.spans() if overlaps(each, since + 1, until)}

    def has_rows_for(self, query: str) -> bool:
        return any(table in self._filled for table in _tables_in(query) if table in TELEMETRY)

    def has_any(self, table: str, condition: str) -> bool:
        query = f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1"
        return table in self._filled and bool(self.rows(query, tables=[table]))

    def rows(self, query: str, tables: Collection[str] = (), **frames: pl.DataFrame) -> list[tuple[Any, ...]]:
        """Without `tables`, the query declares them in its header."""
        self._load(tables or _tables_in(query))
        for name, frame in frames.items():
            database.register(self._connection, name, frame)
        return self._connection.execute(query).fetchall()

    def frame(self, query: str) -> pl.DataFrame:
        self._load(_tables_in(query))
        return pl.DataFrame(self._connection.sql(query))

    def _load(self, tables: Collection[str]) -> None:
        for table in set(tables) - self._loaded:
            self._connection.execute(f"CREATE TEMP TABLE {table} AS {self._select(table)}")
            self._loaded.add(table)

    def _select(self, table: str) -> str:
        if table in RESULTS or table == "grants":  # A job may have ended within the span.
            return self._snapshot.select(table, self._since, self.until)
        if table in RECORDS:
            return self._snapshot.select(table, FOREVER)
        rows = (
            f"FROM ({self._snapshot.select(table, self._since + 1, self.until)}) "
            f"WHERE time > to_timestamp({self._since}) AND time <= to_timestamp({self.until})"
        )
        if self._nodes is not None and table in OF_ONE_NODE:
            rows += f" AND node IN ({', '.join(map(database.text, self._nodes)) or 'NULL'})"
        prefilter = f"AND ({self._prefilter(table, rows)})" if table in PREFILTERED else ""
        return f"SELECT {_columns_used(table)}, epoch_ms(time) // 1000 AS t {rows} {prefilter}"

    def _prefilter(self, table: str, rows: str) -> str:
        """Keeps suspect rows, and all the rows of a node that has an open risk or may get one within the span."""
        suspect = " OR ".join(f"({kind.suspect[table]})" for kind in kinds() if table in kind.suspect)
        if minute(self._since + 1) < minute(self.until):
            events = self._snapshot.select("event", self._since + 1, self.until)
            suspect = (
                f"node IN (SELECT node {rows} AND ({suspect}) UNION SELECT node FROM ({events}) WHERE gpu IS NOT NULL)"
            )
        watched = ", ".join(map(database.text, self._watched_nodes))
        return f"{suspect} OR node IN ({watched})" if watched else suspect
