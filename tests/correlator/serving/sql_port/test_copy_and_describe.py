"""psql's descriptions, and COPY."""

import csv

import psycopg
import pytest

from stallscope_correlator.store.query.listing import MAIN_VIEWS
from tests.support.commands import need, output
from tests.support.postgres import columns_of, count

ODD_TEXT = r"""SELECT unnest(['a,"b', E'x\ty\nz\\', '', NULL, '\N', '=1+1']) AS t, -1 AS n"""


def test_psql_describes_and_copies(url, connection, tmp_path):
    def psql(command):
        return output("psql", "-XAt", "-v", "ON_ERROR_STOP=1", url, "-c", command).splitlines()

    need("psql")
    assert [line.split("|")[1] for line in psql(r"\d")] == sorted(MAIN_VIEWS)
    for view, command in ("jobs", r"\d jobs"), ("grants", r"\d grants"), ("nic", r"\d telemetry.nic"):
        assert [line.split("|")[0] for line in psql(command)] == columns_of(connection, view)
    assert "start_time|timestamp with time zone||||plain|" in psql(r"\d+ jobs")
    assert psql(rf"\copy stalls TO '{tmp_path / 'stalls.csv'}' CSV HEADER") == [f"COPY {count(connection, 'stalls')}"]
    rows = csv.DictReader((tmp_path / "stalls.csv").open(newline=""))
    assert [(row["summary"],) for row in rows] == connection.execute("SELECT summary FROM stalls").fetchall()


def copied(connection, statement):
    with connection.cursor().copy(statement) as copy:
        return b"".join(copy).decode()


@pytest.mark.parametrize("style", ["text", "binary"])
def test_copy_gives_what_a_query_does(connection, style):
    query = f"SELECT * FROM ({ODD_TEXT}), range(5000)"
    with connection.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT {style})") as copy:
        copy.set_types(["text", "int4", "int8"])
        rows = list(copy.rows())
    assert rows == connection.execute(query).fetchall()


def test_copy_as_csv_tells_null_from_empty_and_keeps_formulas_as_text(connection):
    assert copied(connection, f"copy ({ODD_TEXT}) to stdout with (format csv, header true, delimiter ';')") == (
        't;n\n"a,""b";-1\n"x\ty\nz\\";-1\n"";-1\n;-1\n\\N;-1\n\'=1+1;-1\n'
    )


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("COPY jobs FROM STDIN", "read-only"),
        ("COPY (DROP VIEW jobs) TO STDOUT", "read-only"),
        ("COPY (FROM read_text('manifest.json')) TO STDOUT", "not among the table functions"),
        ("COPY jobs TO STDOUT (FORMAT parquet)", "not 'parquet'"),
        ("COPY jobs TO STDOUT DELIMITER ',,'", "delimiter"),
        ("COPY (SELECT if(range < 300_000, 1, error('late')) FROM range(400_000)) TO STDOUT", "late"),
    ],
)
def test_a_copy_that_fails_says_why_and_leaves_the_connection_usable(connection, statement, message):
    with pytest.raises(psycopg.Error, match=message):
        copied(connection, statement)
    assert copied(connection, "COPY (SELECT 1) TO STDOUT") == "1\n"
