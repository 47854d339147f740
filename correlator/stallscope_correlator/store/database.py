"""Opens DuckDB connections, and builds the queries that read the Parquet files of one manifest."""

import glob
import math
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import resources
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import duckdb
import polars as pl
from msgspec.structs import replace

from stallscope_correlator.store import manifest
from stallscope_correlator.store.bucket_errors import failed_reads
from stallscope_correlator.store.data_files import DataFile, Index
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.origin import ROOT
from stallscope_correlator.store.schemas import RECORDS, RESULT_ROLL_UPS, RESULTS, SCHEMAS, TEXTS, TIME

Connection = duckdb.DuckDBPyConnection
_ALWAYS = (-(2**62), 2**62)
_BEGINS, _ENDS, _PATH = (f"split_part(line, ' ', {field})" for field in (1, 2, 3))
_FROM_SCHEDULERS = {"clusters", "grants", "jobs", "node_states", "reservations"}
_SQL_TYPES: dict[Any, str] = {
    TIME: "TIMESTAMPTZ",
    TEXTS: "VARCHAR[]",
    pl.List(pl.Int64): "BIGINT[]",
    pl.String(): "VARCHAR",
    pl.Boolean(): "BOOLEAN",
    pl.Int32(): "INTEGER",
    pl.Int64(): "BIGINT",
    pl.Float32(): "FLOAT",
    pl.Float64(): "DOUBLE",
}


def connect(snapshot: "Snapshot | None" = None) -> Connection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    # DuckDB chooses a slow loop join on a wrong estimate. Only global settings reach a connection's cursors.
    connection.execute("SET GLOBAL asof_loop_join_threshold = 0")
    if snapshot:
        reach(connection, snapshot)
    return connection


def connect_for_cycles() -> Connection:
    """One that stays open for small queries. DuckDB's cache would keep an entry for every file that it ever read."""
    return connect().execute("SET threads = 1; SET enable_external_file_cache = false")


def reach(connection: Connection, snapshot: "Snapshot") -> None:
    """Let a connection read those of the snapshot's files that are in a bucket."""
    if origin := snapshot.manifest.origin:
        from stallscope_correlator.store import remote_files

        remote_files.register(connection, origin)


def bucket_failure(error: Exception) -> str | None:
    """Why a query could not read from a bucket, if that is the error. DuckDB's own errors have more exact types."""
    return failed_reads.pop() if failed_reads and type(error) is duckdb.Error else None


@cache
def sql_file(package: str, name: str) -> str:
    """The text of a `.sql` file, named by its path in a package without that ending."""
    return resources.files(package).joinpath(f"{name}.sql").read_text(encoding="utf-8")


def sql_files(package: str, folder: str) -> dict[str, str]:
    """The text of each `.sql` file in a folder of a package, by its name."""
    paths = resources.files(package).joinpath(folder).iterdir()
    names = sorted(path.name.removesuffix(".sql") for path in paths if path.name.endswith(".sql"))
    return {name: sql_file(package, f"{folder}/{name}") for name in names}


@cache
def sql_header(query: str) -> dict[str, Any]:
    """What a `.sql` file declares as TOML in its `--:` lines, such as the stored `tables` that it reads."""
    return tomllib.loads("\n".join(line.removeprefix("--:") for line in query.splitlines() if line.startswith("--:")))


def as_dicts(result: Connection) -> list[dict[str, Any]]:
    """The rows of the query that has just been executed."""
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def register(connection: Connection, name: str, frame: pl.DataFrame) -> None:
    connection.register(name, _ArrowStream(frame))


class _ArrowStream:
    """Given a polars frame itself, DuckDB would go through pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    manifest: Manifest
    failure: str | None = None
    """Why it is out of date, if it follows a bucket."""

    @classmethod
    def of(cls, folder: Path) -> Self:
        """What is published now. It takes no lock."""
        return cls(folder, manifest.read(folder))

    def files(self, table: str, first: float = -math.inf, last: float = math.inf) -> list[DataFile]:
        return self.manifest.files.of(table, first, last)

    def has(self, table: str) -> bool:
        return bool(self.manifest.files.spans(table))

    def rolled_up_until(self, table: str) -> int:
        """The time up to which a result is rolled up. It is read from the files, so a rerun moves it back too."""
        return max((each.last for each in self.manifest.files.spans(RESULT_ROLL_UPS[table])), default=0)

    def members(self) -> list["Snapshot"]:
        """One snapshot for each correlator of a fleet. Without a fleet, only this snapshot."""
        whole = self.manifest

        def member_of(name: str) -> Snapshot:
            loose = [file for file in whole.loose if file.path.startswith(f"{name}/")]
            indexes = [index for index in whole.indexes if index.path.startswith(f"{name}/")]
            return Snapshot(self.folder, replace(whole, loose=loose, indexes=indexes, members=()))

        return [member_of(name) for name in whole.members] or [self]

    def read(self, path: str) -> bytes:
        """A saved state."""
        origin = self.manifest.origin
        return origin.read(path) if origin and self.manifest.remote else (self.folder / path).read_bytes()

    def content(self, file: DataFile) -> bytes:
        origin = self.manifest.origin
        return origin.read(file.path) if origin and file.evicted else self.read(file.path)

    def scan(self, file: DataFile) -> pl.LazyFrame:
        source = self.folder / file.path if self.manifest.is_local(file) else self.content(file)
        return pl.scan_parquet(source, glob=False, hive_partitioning=False)

    def select(self, table: str, first: float = -math.inf, last: float = math.inf) -> str:
        """A query for the table, over the files that overlap the span. A column that a file lacks is null."""
        return self.select_files(table, self.files(table, first, last))

    def select_files(self, table: str, files: list[DataFile]) -> str:
        listed = text("\n".join(map(self._name, files)))
        return self._select(table, f"string_split({listed}, chr(10))") if files else _empty_table(table)

    def select_between(self, table: str, first: str, last: str, indexed: str | None = None) -> str:
        """Like `select`, for a macro: the span is two SQL expressions, and results are chosen by their `time`.

        `indexed` may be an expression that stands for `list_indexed`, which is long and seldom changes.
        """
        if not self.has(table):
            return _empty_table(table)
        first, last = f"coalesce({first}, {_ALWAYS[1]})", f"coalesce({last}, {_ALWAYS[0]})"
        loose = [file for file in self.manifest.loose if file.table == table]
        listed = indexed = indexed or self.list_indexed(table)
        if loose:
            ends = [times(index)[1] for index in self.manifest.indexes if index.table == table]
            listed = (f"if({first} > {max(ends)}, '', {indexed}) || " if ends else "") + self._lines(loose)
        # DuckDB refuses an empty list of files, so the smallest is always included.
        cheapest = text(self._name(min(loose or self.files(table), key=attrgetter("evicted", "rows"))))
        overlaps = f"{_BEGINS}::BIGINT <= {last} AND {_ENDS}::BIGINT >= {first} OR {_PATH} = {cheapest}"
        return self._select(table, f"list_filter(string_split({listed}, chr(10))[2:], lambda line: {overlaps})", _PATH)

    def list_indexed(self, table: str) -> str:
        indexes = (index for index in self.manifest.indexes if index.table == table)
        return self._lines(file for index in indexes for file in self.manifest.listed_in(index))

    def _lines(self, files: Iterable[DataFile]) -> str:
        """One text binds faster than a list of thousands. A line break comes before each file."""
        return text("".join("\n{} {} {}".format(*times(file), self._name(file)) for file in files))

    def _name(self, file: DataFile) -> str:
        if (origin := self.manifest.origin) and not self.manifest.is_local(file):
            return f"{origin.scheme}{ROOT}{file.bytes}/{file.path}"
        return file.path

    def _select(self, table: str, lines: str, path: str = "line") -> str:
        whole = f"{text(glob.escape(f'{self.folder.absolute()}/'))} || {path}"
        located = f"if(contains(line, '://'), {path}, {whole})" if self.manifest.origin else whole
        rows = f"SELECT * FROM read_parquet(list_transform({lines}, lambda line: {located}), {_options(table)})"
        return f"{rows} {_deduplicated(table)}" if self.manifest.members and table in _FROM_SCHEDULERS else rows


def _deduplicated(table: str) -> str:
    """Correlators that share a cluster all record what its scheduler says, each from the moment that it asked."""
    key = ("if(end_time IS NULL, NULL, start_time)" if name == "start_time" else name for name in RECORDS[table].key)
    freshest = "end_time NULLS LAST, seen_time DESC" if "seen_time" in SCHEMAS[table] else "end_time NULLS LAST"
    return f"QUALIFY row_number() OVER (PARTITION BY {', '.join(key)} ORDER BY {freshest}) = 1"


def times(listed: DataFile | Index) -> tuple[int, int]:
    """The span of time that its rows are about."""
    return listed.times or (_ALWAYS if listed.table in RESULTS else (listed.first, listed.last))


@cache
def _options(table: str) -> str:
    """Stating the columns spares DuckDB from opening every file to learn them. As one text, they bind faster."""
    columns = ", ".join(
        f'{name}={{name: "{name}", type: "{_SQL_TYPES[dtype]}", default_value: NULL}}'
        for name, dtype in SCHEMAS[table].items()
    )
    shape = "MAP(VARCHAR, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))"
    return f"schema = '{{{columns}}}'::{shape}, hive_partitioning = false"


@cache
def _empty_table(table: str) -> str:
    nulls = ", ".join(f'NULL::{_SQL_TYPES[dtype]} AS "{name}"' for name, dtype in SCHEMAS[table].items())
    return f"SELECT {nulls} WHERE false"


def text(value: str) -> str:
    """As an SQL constant."""
    return str(duckdb.ConstantExpression(value))
