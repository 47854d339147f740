"""`stallscope sql` gives the same from a data directory and from a running correlator."""

import csv
import io
import json
from pathlib import Path

import duckdb
import psycopg
import pytest
from click.testing import CliRunner

from stallscope_correlator.app.cli import main
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.sql import SqlSettings
from tests.support.commands import free_port
from tests.support.postgres import PASSWORD

QUERY = r"""SELECT cause, start_time, evidence, lost_fraction, ongoing, sum(7) OVER () AS n, NULL AS n, 1.50 AS "a""b",
    INTERVAL 90 SECOND AS i, ['NULL', NULL, ' a,''\', ''] AS l, {'a': [start_time], 'b': '}'} AS s, 'inf'::FLOAT AS f,
    '100%' AS t FROM stalls ORDER BY start_time; -- The end."""


def sql(*arguments, **options):
    return CliRunner().invoke(main, ["sql", *map(str, arguments)], catch_exceptions=False, **options)


def parquet_as_text(path):
    content = duckdb.connect().read_parquet(str(path))
    return repr((content.description, content.fetchall()))


@pytest.mark.parametrize("style", ["table", "csv", "json", "parquet"])
def test_both_ways_give_the_same(data, url, tmp_path, style):
    near, far = tmp_path / f"near.{style}", tmp_path / "far"
    assert sql(QUERY, "--data", data, "--output", near).output == ""
    assert sql(QUERY, "--server", url, "--output", far, "--format", style).output == ""
    read = parquet_as_text if style == "parquet" else Path.read_text
    assert read(near) == read(far)
    assert "straggler" in read(far)


def test_csv_keeps_text_as_text(url):
    query = """SELECT '=1+1' AS "@a", ' +x', ['-a', 'b'], -1, -1.5, NULL, e'two\\nlines, "quoted"'"""
    header, row = csv.reader(io.StringIO(sql(query, "--server", url, "--format", "csv").stdout))
    assert (header[0], row) == ("'@a", ["'=1+1", "' +x", "'-a; b", "-1", "-1.5", "", 'two\nlines, "quoted"'])


def test_empty_results_and_show_come_from_a_server(url):
    assert json.loads(sql("FROM stalls WHERE false", "--server", url, "--format", "json").stdout) == []
    assert "ledger" in sql("SHOW TABLES", "--server", url).stdout.split()


def test_the_password_comes_from_the_environment_or_a_file(secure_url, tmp_path):
    (pgpass := tmp_path / "pgpass").write_text(f"127.0.0.1:*:*:planner:{PASSWORD}\n")
    pgpass.chmod(0o600)
    for env in ({"PGPASSWORD": PASSWORD}, {"PGPASSFILE": str(pgpass)}):
        assert sql("SELECT 7 AS n", "--server", secure_url, "--format", "csv", env=env).stdout.split() == ["n", "7"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["SELECT colour FROM gpu", "--server", "{url}"], '"colour" not found'),
        (["-- nothing", "--server", "{url}"], "the query is empty"),
        (["DROP VIEW gpu", "--server", "{url}"], "read-only"),
        (["SELECT 1", "--server", "{url}?password=hunter2"], "PGPASSWORD"),
        (["SELECT 1", "--server", "postgres:/a:hunter2@b"], "postgresql://USER@HOST:PORT"),
        (["SELECT 1", "--server", "{url}", "--example"], "only one of"),
    ],
)
def test_a_mistake_gets_a_message_and_spares_the_file(url, tmp_path, arguments, complaint):
    (output := tmp_path / "kept.parquet").write_text("kept")
    result = sql("--output", output, *(each.format(url=url) for each in arguments[1:]), "--", arguments[0])
    assert (complaint in result.stderr, "hunter2" in result.stderr, output.read_text()) == (True, False, "kept")


async def test_a_correlator_opens_the_port_over_a_new_data_directory(tmp_path):
    port = SqlSettings(listen=f"127.0.0.1:{free_port()}", workers=1)
    async with (
        serving(CorrelatorSettings(data=tmp_path / "new", listen="127.0.0.1:0", sql=port)),
        await psycopg.AsyncConnection.connect(f"postgresql://planner@{port.listen}") as connection,
    ):
        assert await (await connection.execute("SELECT count(*) FROM gpu")).fetchall() == [(0,)]
