import os
import re
import shutil
import signal
from contextlib import ExitStack

import psycopg
import pytest

from stallscope_correlator.store.writer import open_store
from tests.support.commands import eventually
from tests.support.postgres import RUNAWAY, kinds, message, raw_client, sql_port, states, worker_of

ENDLESS_ROWS = "SELECT repeat('x', 1000) || range FROM range(900_000)"


@pytest.fixture(scope="module")
def strict_url(data):
    with sql_port(data, timeout_s=1, login_timeout_s=1, max_connections=3) as url:
        eventually(lambda: answers(url))
        yield url


def answers(url):
    with raw_client(url) as client:
        client.replies()
        return kinds(client.ask(message(b"Q", "SELECT 1"))) == "TDCZ"


def failure(url, sql):
    with psycopg.connect(url) as connection, pytest.raises(psycopg.Error) as caught:
        connection.execute(sql)
    assert eventually(lambda: answers(url))
    return f"{caught.value.sqlstate} {caught.value}"


@pytest.mark.parametrize("sql", [RUNAWAY, "SELECT levenshtein(repeat('ab', 400_000), repeat('ba', 400_000))"])
def test_a_query_ends_at_the_time_limit_even_if_duckdb_does_not_stop(strict_url, sql):
    assert failure(strict_url, sql) == "57014 the query passed the time limit of 1 s (`timeout_s`)"


@pytest.mark.parametrize("sql", ["SELECT len(range(100_000_000))", "SELECT len(repeat('x', 2_000_000_000))"])
def test_a_query_ends_at_the_memory_limit(url, sql):
    assert failure(url, sql) == "53200 the query needs more than 512 MB (`memory_mb`)"


def test_a_result_that_is_too_large_fails_and_is_never_cut_short(url, data):
    assert failure(url, "SELECT repeat('x', 17_000_000)").startswith("54000 a row may have at most")
    with sql_port(data, max_rows=3) as small, psycopg.connect(small) as connection:
        assert len(connection.execute("FROM range(3)").fetchall()) == 3
        assert failure(small, "FROM range(4)") == "54000 the result has more than 3 rows (`max_rows`)"


def test_a_client_that_stops_reading_holds_back_the_rows_and_loses_its_worker(strict_url):
    eventually(lambda: answers(strict_url))
    with raw_client(strict_url) as idler:
        idler.replies()
        idler.ask(message(b"Q", ENDLESS_ROWS), until=b"T")
        eventually(lambda: answers(strict_url))
        replies = idler.replies()
    assert states(replies) == ["57014"]
    assert len(replies) < 40_000  # What the sockets' buffers hold.


def test_a_client_that_leaves_frees_its_worker(url, caplog):
    caplog.set_level("INFO")
    with raw_client(url) as client:
        client.replies()
        client.socket.sendall(message(b"Q", RUNAWAY))
    eventually(lambda: "failed with 57014" in caplog.text, patience_s=50)
    assert answers(url)


def test_connections_and_the_time_to_log_in_are_limited(strict_url):
    with raw_client(strict_url, greeting=b"") as silent:
        assert states(silent.replies()) == ["57014"]
    with ExitStack() as stack:
        firsts = [states(stack.enter_context(raw_client(strict_url)).replies()) for _ in range(4)]
    assert firsts == [[], [], [], ["53300"]]
    assert eventually(lambda: answers(strict_url))


def test_a_dead_worker_is_replaced_and_none_outlives_the_port(data):
    with ExitStack() as clients, sql_port(data) as url:
        connection = clients.enter_context(psycopg.connect(url, autocommit=True))
        os.kill(int((first := worker_of(connection)).name), signal.SIGKILL)
        eventually(lambda: not first.exists())
        second = worker_of(connection)
        busy = clients.enter_context(raw_client(url))
        busy.ask(message(b"Q", ENDLESS_ROWS), until=b"T")
    assert not second.exists()


def test_workers_follow_the_manifest(data, tmp_path):
    folder = shutil.copytree(data, tmp_path / "it's [here]")
    (link := tmp_path / "link [1]").symlink_to(folder)
    with sql_port(link) as url, psycopg.connect(url) as connection:
        [(before,)] = connection.execute("SELECT count(*) FROM gpu").fetchall()
        with open_store(folder) as store, store.change() as change:
            file = next(file for file in change.manifest.files if file.table == "gpu")
            change.add_rows("gpu", change.take_rows(file).head(-1))
        assert connection.execute("SELECT count(*) FROM gpu").fetchall() == [(before - 1,)]


def test_each_query_is_logged_on_one_line_without_secrets(connection, caplog):
    caplog.set_level("INFO")
    connection.execute("SELECT 'a'\nFROM range(%s)", [2])
    with pytest.raises(psycopg.Error):
        connection.execute("CREATE SECRET (TYPE s3, SECRET 'hunter2')")
    assert [re.sub(r"\d+ ms", "N ms", line) for line in caplog.messages if "sql by" in line] == [
        """sql by 'planner' at 127.0.0.1: 2 rows in N ms: "SELECT 'a'\\nFROM range($1)\"""",
        "sql by 'planner' at 127.0.0.1: failed with 25006 (read_only) in N ms: 'CREATE SECRET (TYPE s3, SECRET ?)'",
    ]
