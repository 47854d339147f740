"""The `stallscope` command, as a user runs it."""

import json
import signal
import subprocess
import urllib.request

import pytest

from tests.support.commands import STALLSCOPE, eventually, free_port, output, run, running, sql
from tests.support.recordings import RESNET, path_of


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    assert "Job 4103 on gpu01" in output(STALLSCOPE, "replay", path_of(RESNET), "--data", folder)
    return folder


def test_replay_prints_the_promised_object():
    printed = json.loads(output(STALLSCOPE, "replay", path_of(RESNET), "--json"))
    promised = {"job", "cause", "start", "end", "detected", "lost_fraction", "culprits", "confidence", "evidence"}
    assert [stall["cause"] for stall in printed["stalls"]] == ["storage", "cpu"]
    assert promised | {"not_measured"} <= printed["stalls"][0].keys()
    assert list(printed["gpu_seconds"]) == ["working", "cpu", "storage", "startup", "underused"]


def test_explain_and_sql_read_what_replay_kept(data):
    assert "waiting for storage: 66% lost" in output(STALLSCOPE, "explain", "4103", "--data", data)
    assert sql("SELECT job, sum(gpu_ms) AS ms FROM ledger GROUP BY job", data) == [{"job": "4103", "ms": 188_000}]


def test_explain_on_a_terminal_without_unicode(data):
    assert "66% lost" in output(STALLSCOPE, "explain", "4103", "--data", data, env={"PYTHONIOENCODING": "ascii"})


def test_sql_gives_json_for_every_kind_of_value(data):
    query = (
        "SELECT min(time) AS t, 1.5 AS d, 'nan'::DOUBLE AS n, NULL AS n, ['a'] AS l, INTERVAL 90 SECOND AS i FROM gpu"
    )
    assert sql(query, data) == [
        {"t": "2026-12-25T10:35:02Z", "d": 1.5, "n": None, "n_2": None, "l": ["a"], "i": "PT90S"}
    ]
    assert sql("FROM stalls WHERE false", data) == []


def test_sql_prints_a_table(data):
    lines = output(
        STALLSCOPE, "sql", "SELECT '[bold]x' AS a, NULL AS b FROM gpu, gpu AS g", "--data", data
    ).splitlines()
    assert (lines[0].split(), lines[2].split()) == (["a", "b"], ["[bold]x", "NULL"])
    assert "The first 1,000 rows" in " ".join(" ".join(lines[1002:]).split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sql", "SELECT colour FROM gpu", "--data", "{data}"], '"colour" not found'),
        (["sql", "SELECT map([true], [2])", "--data", "{data}", "--format", "json"], "cast it to VARCHAR"),
        (["sql", " ", "--data", "{data}"], "the query is empty"),
        (["sql", "SELECT 1", "--data", "{empty}"], "holds no stallscope data"),
        (["explain", "99", "--data", "{data}"], "The latest are: 4103"),
        (["replay", __file__], "not a gzipped recording"),
        (["serve", "--data", "{empty}", "--listen", "0.0.0.0:0"], "--insecure"),
        (["serve", "--config", "{empty}/typo.toml"], "unknown key `lisen`. Did you mean `listen`?"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(arguments, message, data, tmp_path):
    (tmp_path / "typo.toml").write_text('[correlator]\nlisen = "127.0.0.1:0"\n')
    done = run(STALLSCOPE, *(each.format(data=data, empty=tmp_path) for each in arguments))
    assert (done.returncode != 0, message in done.stderr, "Traceback" in done.stderr) == (True, True, False), (
        done.stderr
    )


@pytest.mark.slow
def test_up_watches_this_machine_and_stops_cleanly(tmp_path):
    port, data = free_port(), tmp_path / "data"
    (config := tmp_path / "stallscope.toml").write_text('[agent]\nnode = "here"\nlisten = "127.0.0.1:0"\n')
    command = (STALLSCOPE, "up", "--config", config, "--data", data, "--listen", f"127.0.0.1:{port}")
    with running(*command, stderr=subprocess.PIPE, text=True) as up:
        eventually((data / "manifest.json").exists)
        eventually(lambda: sql("FROM host WHERE node = 'here' AND cpu_user_ms IS NOT NULL", data))
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as metrics:
            assert "stallscope_correlator_reporting_nodes 1.0" in metrics.read().decode()
        assert "in use by another" in run(STALLSCOPE, "serve", "--data", data, "--listen", "127.0.0.1:0").stderr
        up.send_signal(signal.SIGINT)
        complaints = [
            line for line in up.communicate()[1].splitlines() if not line.startswith(("INFO", "WARNING source"))
        ]

    assert (up.returncode, complaints) == (0, [])
    assert [*data.glob("spool/*.batch"), *data.glob("log/*")] == []
