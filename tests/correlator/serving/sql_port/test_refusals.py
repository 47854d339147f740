"""No statement writes, or reads outside the tables. Each of the three walls is also tried alone."""

import os
import sys

import duckdb
import psycopg
import pytest

from stallscope_correlator.serving.sql_port import landlock, read_only_check, restricted_duckdb, sandbox
from stallscope_correlator.serving.sql_port.worker_messages import WorkerSetup
from tests.support.commands import output
from tests.support.postgres import worker_of

COPY = "COPY (SELECT 1) TO '{part}'"
QUOTED_COPY = f"WITH x AS ({COPY}) SELECT 1".replace("'", "''")
WRITES = [
    COPY,
    f"WITH x AS ({COPY}) SELECT 1",
    f"SELECT (WITH x AS ({COPY}) SELECT 1)",
    f"DESCRIBE WITH x AS ({COPY}) SELECT 1",
    f"SELECT 1 UNION ALL (WITH x AS ({COPY}) SELECT 1)",
    f"EXPLAIN ANALYZE {COPY}",
    f"SELECT 1 /* /* */ ' */ ; {COPY} --'",
    "WITH x AS (DELETE FROM gpu RETURNING 1) SELECT 1",
    "EXPORT DATABASE '{data}/tables/export'",
    "ATTACH '{data}/tables/new.db'",
    "CREATE TABLE t AS SELECT 1",
    "CREATE OR REPLACE MACRO short_name(x) AS 1",
    "DROP VIEW gpu",
    "PIVOT stalls ON cause",
    "LOAD '{outside}/a.duckdb_extension'",
    "PRAGMA enable_profiling",
    "CALL enable_logging()",
]
FORBIDDEN = [
    f"FROM json_execute_serialized_sql(json_serialize_sql('{QUOTED_COPY}'))",
    f"FROM query('FROM json_execute_serialized_sql(json_serialize_sql($${QUOTED_COPY}$$))')",
    f"SELECT json_serialize_plan('{QUOTED_COPY}')",
    "FROM system.main.ENABLE_LOGGING()",
    "FROM range((SELECT count(*) FROM glob('{outside}/*')))",
    "FROM read_text('{data}/manifest.json')",
    "FROM query_table('{part}')",
    "FROM '{part}'",
    "SUMMARIZE '{outside}/secret.csv'",
    "FROM duckdb_secrets()",
    "FROM 'manifest.json'",
    "SELECT setseed(0.5)",
]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("statement_list", "states"), [(WRITES, {"25006"}), (FORBIDDEN, {"42501"})], ids=["writes", "functions and files"]
)
def test_the_port_refuses(connection, data, tmp_path, statement_list, states):
    (tmp_path / "secret.csv").write_text("a\n1\n")
    before, part = contents(data), next(data.glob("tables/gpu/*.parquet"))
    for statement in statement_list:
        with pytest.raises(psycopg.Error) as refusal:
            connection.execute(statement.format(part=part, data=data, outside=tmp_path))
        assert refusal.value.sqlstate in states, statement
    assert contents(data) == before
    assert connection.execute("SELECT count(*) > 0 FROM gpu").fetchall() == [(True,)]


def test_set_reaches_no_setting(connection):
    connection.execute("SET lock_configuration = false; SET enable_external_access = true")
    assert connection.execute("SELECT current_setting('enable_external_access')").fetchall() == [(False,)]


def test_what_only_reads_is_allowed(connection):
    for statement in (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) FROM n",
        "SELECT short_name(node) FROM gpu, unnest([1]), generate_series(1, 2) LIMIT 1",
        "FROM usage('2026-12-25', '2026-12-26') UNION ALL BY NAME VALUES ('a/b')",
        "PIVOT stalls ON cause IN ('hang') USING count(*) GROUP BY job",
        "SUMMARIZE stalls",
    ):
        assert connection.execute(statement).fetchall(), statement


def test_no_macro_lets_a_built_in_table_function_through():
    built_in = duckdb.connect().sql("SELECT function_name FROM duckdb_functions() WHERE function_type = 'table'")
    assert read_only_check.MACROS & {name for (name,) in built_in.fetchall()} == set()


@pytest.fixture
def places(tmp_path):
    for folder in ("tables", "tables-sibling", "scratch", "log"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "file").write_text("kept")
    (tmp_path / "tables/link").symlink_to(tmp_path / "log/file")
    return tmp_path


def test_duckdbs_settings_alone_keep_reads_inside_the_tables(places, url):
    setup = WorkerSetup(str(places / "tables"), str(places / "scratch"), 1, 256, 60, 1)
    own_port = url.replace("postgresql://planner@", "http://")
    with restricted_duckdb.connect(setup) as connection:
        assert connection.sql(f"SELECT content FROM read_text('{places}/tables/file')").fetchall() == [("kept",)]
        for path in ("log/file", "tables/../log/file", "tables/link", "tables-sibling/file"):
            with pytest.raises(duckdb.PermissionException):
                connection.sql(f"FROM read_text('{places}/{path}')").fetchall()
        for statement in (f"FROM read_text('{own_port}')", f"LOAD '{places}/tables/a.duckdb_extension'"):
            with pytest.raises(duckdb.PermissionException):
                connection.execute(statement)
        with pytest.raises(duckdb.Error, match="locked"):
            connection.execute("SET memory_limit = '1TB'")


IN_THE_SANDBOX = """
import sys
from pathlib import Path
from stallscope_correlator.serving.sql_port import sandbox

places = Path(sys.argv[1])
sandbox.enter(places / "tables", places / "scratch")
import duckdb

for statement in sys.argv[2:]:
    try:
        duckdb.execute(statement.format(places)).fetchall()
        print("done")
    except duckdb.IOException:
        print("refused")
"""


def test_the_kernel_alone_stops_writes_and_outside_reads(places):
    if not landlock.version():
        pytest.skip("needs a kernel with Landlock")
    outcomes = {
        "FROM read_text('{}/tables/file')": "done",
        "COPY (SELECT 1) TO '{}/scratch/new'": "done",
        "COPY (SELECT 1) TO '{}/tables/file'": "refused",
        "COPY (SELECT 1) TO '{}/tables/new'": "refused",
        "FROM read_text('{}/log/file')": "refused",
        "FROM read_text('{}/tables/link')": "refused",
    }
    assert output(sys.executable, "-P", "-c", IN_THE_SANDBOX, places, *outcomes).split() == [*outcomes.values()]
    assert (places / "tables/file").read_text() == "kept"


def test_every_thread_of_a_worker_is_confined_and_yields_to_ingest(connection):
    worker = worker_of(connection)
    threads = list((worker / "task").iterdir())

    assert len(threads) > 1
    assert {os.getpriority(os.PRIO_PROCESS, int(each.name)) for each in threads} == {
        min(19, os.nice(0) + sandbox.NICENESS)
    }
    assert all("NoNewPrivs:\t1" in (each / "status").read_text() for each in threads) or not landlock.version()
    assert b"PYTEST" not in (worker / "environ").read_bytes()
