"""The DuckDB connection in which analysis runs its `.sql` files."""

from collections.abc import Iterable

import polars as pl

from stallscope_correlator.store import database, node_names
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import RECORDS

KEY_SEPARATOR = "\x1f"
"""Between the job, the cluster and the attempt, as in the macro `attempt_key`."""


def job_name(attempt_key: str) -> str:
    return attempt_key.partition(KEY_SEPARATOR)[0]


def _sql(name: str) -> str:
    return database.sql_file(__package__, name)


class Workspace:
    def __init__(self, threads: int | None) -> None:
        self.db = database.connect()
        self.db.execute("SET enable_external_file_cache = false")  # Each file is read once or twice.
        if threads:
            self.db.execute("SET threads = ?", [threads])
        self.run("../../store/query/macros/_cgroup_name")
        self.run("sql/macros")

    def cover(self, snapshot: Snapshot, start: int, until: int) -> None:
        """Choose the seconds that `show` shows."""
        database.reach(self.db, snapshot)
        self.db.execute(node_names.macro(snapshot))
        self._snapshot, self._start, self._until = snapshot, start, until
        self.set(start=start, until=until)

    def show(self, tables: Iterable[str], lookback_s: int = 0) -> None:
        """Make each table a view. Telemetry gains `t`, the second that a row describes, which ends at its `time`."""
        since, until = self._start - lookback_s, self._until
        for table in tables:
            if table in RECORDS:
                rows = self._snapshot.select(table, since, until + lookback_s)
            else:
                rows = (
                    f"SELECT epoch(time)::BIGINT - 1 AS t, * EXCLUDE (time) "
                    f"FROM ({self._snapshot.select(table, since + 1, until)}) "
                    f"WHERE time > to_timestamp({since}) AND time <= to_timestamp({until})"
                )
            self.db.execute(f"CREATE OR REPLACE TEMP VIEW {table} AS {rows}")

    def set(self, **variables: int) -> None:
        self.db.execute(";".join(f'SET VARIABLE "{name}" = {value}::BIGINT' for name, value in variables.items()))

    def register(self, name: str, frame: pl.DataFrame) -> None:
        database.register(self.db, name, frame)

    def run(self, name: str) -> None:
        self.db.execute(_sql(name))

    def create(self, table: str, name: str) -> None:
        self.db.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS {_sql(name)}")

    def extend(self, table: str, name: str) -> None:
        self.db.execute(f"INSERT INTO {table} {_sql(name)}")

    def frame(self, name: str, **parameters: object) -> pl.DataFrame:
        return pl.DataFrame(self.db.sql(_sql(name), params=parameters or None))
