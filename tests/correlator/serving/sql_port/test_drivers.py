"""Real clients."""

import math
import os
import ssl
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from uuid import UUID

import asyncpg
import polars as pl
import psycopg
import pytest

from tests.support.commands import need, output
from tests.support.postgres import PASSWORD, RUNAWAY, message, raw_client

NOON = datetime(2026, 1, 2, 12, 0, 0, 500, tzinfo=UTC)
VALUES = {
    "true": True,
    "-3::TINYINT": -3,
    "65535::USMALLINT": 65535,
    "4294967295::UINTEGER": 2**32 - 1,
    "18446744073709551615::UBIGINT": 2**64 - 1,
    "sum(10000)": 10_000,
    "-0.00012": Decimal("-0.00012"),
    "0.0": Decimal("0.0"),
    "12345.678": Decimal("12345.678"),
    "0.5::FLOAT": 0.5,
    "-1 / 0": -math.inf,
    "DATE '1999-12-31'": date(1999, 12, 31),
    "TIMESTAMP_NS '2026-01-02 12:00:00.000500123'": NOON.replace(tzinfo=None),
    "TIMESTAMPTZ '2026-01-02 13:00:00.0005+01'": NOON,
    "'é''s'": "é's",
    "''": "",
    "NULL": None,
    "NULL::INTEGER": None,
    "['a', 'b']": "[a, b]",
}
EVERY_TYPE = f"SELECT {', '.join(VALUES)}"
GO_PACKAGES = Path("/usr/share/gocode")


@pytest.mark.parametrize("binary", [False, True])
def test_psycopg_reads_every_type(connection, binary):
    assert connection.execute(EVERY_TYPE, binary=binary).fetchall() == [tuple(VALUES.values())]


@pytest.mark.parametrize("style", ["%t", "%b"])
def test_psycopg_binds_every_type(connection, style):
    plain = [True, -7, 2**40, 2**70, 2.5, Decimal("-120000.05"), "'); DROP --", None, NOON, NOON.date()]
    assert connection.execute(f"SELECT {', '.join([style] * len(plain))}", plain).fetchall() == [tuple(plain)]
    names, key = ['a,"b', "NULL", None, "\\", ""], UUID(int=5)
    sql = "SELECT ?::TIMESTAMPTZ - ?::INTERVAL, 3 = ANY(?), ?::UUID, (SELECT to_json(list(x)) FROM unnest(?) AS t(x))"
    assert connection.execute(sql.replace("?", style), [NOON, timedelta(days=1), [2, 3], key, names]).fetchall() == [
        (NOON - timedelta(days=1), True, str(key), '["a,\\"b","NULL",null,"\\\\",""]')
    ]


def test_a_notebook_reads_a_frame_and_goes_on_after_a_mistake(url):
    sql = "SELECT cause, start_time FROM stalls WHERE job = %s AND start_time > %s ORDER BY start_time DESC"
    with psycopg.connect(url) as connection:
        with pytest.raises(psycopg.ProgrammingError, match='"colour" not found'):
            connection.execute("SELECT colour FROM gpu")
        for _ in range(connection.prepare_threshold + 2):
            frame = pl.read_database(sql, connection, execute_options={"params": ["4104", "2026-01-01"]})
            assert frame["cause"].to_list() == ["hang", "straggler", "network"]
        assert frame.schema["start_time"].time_zone == "UTC"
        with connection.transaction(force_rollback=True):
            pass
        assert connection.info.transaction_status.name == "INTRANS"
        connection.rollback()
        assert connection.info.transaction_status.name == "IDLE"


def test_rows_keep_their_order_and_columns_their_names(connection):
    result = connection.execute("SELECT range AS n, 1 AS N FROM range(200_000) ORDER BY hash(range) % 2, -range")
    numbers = [row[0] for row in result]
    assert [column.name for column in result.description] == ["n", "N"]
    assert (len(numbers), sum(later > earlier for earlier, later in pairwise(numbers))) == (200_000, 1)


async def test_asyncpg(secure_url, secrets):
    tls = ssl.create_default_context(cafile=secrets / "ca.pem")
    async with asyncpg.create_pool(secure_url.split("?")[0], password=PASSWORD, ssl=tls, min_size=1) as pool:
        assert tuple(await pool.fetchrow(EVERY_TYPE)) == tuple(VALUES.values())
        sql = (
            "SELECT $1::bigint + count(*) FROM stalls WHERE cause = ANY($2) AND job = $3 AND end_time > $4::timestamptz"
        )
        assert await pool.fetchval(sql, 2**40, ["hang", "network"], "4104", NOON) == 2**40 + 2
        async with pool.acquire() as connection, connection.transaction():
            assert [row[0] async for row in connection.cursor("FROM range(10_000)", prefetch=999)] == [*range(10_000)]


def test_psql(secure_url):
    need("psql")
    commands = ["-c", "SELECT 1; SELECT cause FROM stalls ORDER BY 1", "-c", r"\conninfo"]
    lines = output("psql", "-XAt", secure_url, *commands, env=os.environ | {"PGPASSWORD": PASSWORD}).splitlines()
    assert lines[:4] == ["1", "hang", "network", "straggler"]
    assert lines[5].startswith("SSL connection")


@pytest.mark.slow
def test_lib_pq(secure_url, tmp_path):
    need("go")
    if not (GO_PACKAGES / "src/github.com/lib/pq").exists():
        pytest.skip("needs Debian's golang-github-lib-pq-dev")
    settings = {"GO111MODULE": "off", "GOPATH": str(GO_PACKAGES), "GOCACHE": str(tmp_path), "PGPASSWORD": PASSWORD}
    program = Path(__file__).with_name("lib_pq") / "main.go"
    assert output("go", "run", program, secure_url, RUNAWAY, env=os.environ | settings).splitlines() == [
        "2026-12-25T10:39:07Z network false 205000 NaN",
        "pq: the query was cancelled",
        "straggler",
    ]


def test_pgx_pings_with_a_comment(url):
    """Its other habits are libpq's too: an empty name in SCRAM, and the plain `cancel` below."""
    with raw_client(url) as client:
        client.replies()
        assert client.ask(message(b"Q", "-- ping")) == [(b"I", b""), (b"Z", b"I")]


CANCELLING = """
import sys, psycopg
from concurrent.futures import ThreadPoolExecutor, wait

with psycopg.connect(sys.argv[1], autocommit=True) as connection, ThreadPoolExecutor(1) as thread:
    for cancel_in_plain_text_or_tls in (connection.cancel, connection.cancel_safe):
        running = thread.submit(connection.execute, sys.argv[2])
        while wait([running], timeout=0.1).not_done:
            cancel_in_plain_text_or_tls()
        print(running.exception())
"""


def test_a_query_over_tls_is_cancelled_with_and_without_tls(secure_url):
    """In a process of its own, because `cancel` holds the interpreter's lock, which the port here needs."""
    printed = output(sys.executable, "-c", CANCELLING, secure_url, RUNAWAY, env=os.environ | {"PGPASSWORD": PASSWORD})
    assert printed.splitlines() == ["the query was cancelled"] * 2
