"""One whole run of the command, and what it leaves behind."""

import os
import re
import signal
import socket
import subprocess
from typing import NamedTuple

import pytest

from stallscope_correlator.analysis.state import RULES_VERSION
from stallscope_correlator.app.demo import cluster_file
from stallscope_correlator.store.query import open_views
from tests.support.commands import STALLSCOPE, output, run, running


class Demo(NamedTuple):
    printed: str
    rows: object
    elsewhere: object


def free_ports(folder, more=""):
    path = folder / "demo.toml"
    path.write_text(f'[correlator]\nlisten = "127.0.0.1:0"\n{more}\n[correlator.sql]\nlisten = "127.0.0.1:0"\n')
    return path


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    config = free_ports(folder, f'data = "{folder / "real"}"')
    printed = output(STALLSCOPE, "demo", "--data", folder / "my data", "--config", config, "--seconds", 0)
    with open_views(folder / "my data") as views:
        yield Demo(printed, lambda query: views.execute(query).fetchall(), folder / "real")


def test_the_real_job_comes_first_and_apart(demo):
    real, simulated = demo.printed.split("SIMULATED from here on: 32 nodes")
    assert real.startswith("REAL")
    assert "Job 4104 on gpu01" in real
    assert "sim-" not in real
    assert "4104" not in re.sub(r"\d{5,}|\d+-\w+", "", simulated)
    assert simulated.count("[SIMULATED]") == 4
    assert re.search(r"explain \d+ --data '.*/my data'", simulated)
    assert "Nobody is paged" in simulated
    assert not demo.elsewhere.exists()


def test_analysis_finds_each_past_fault_and_nothing_else(demo):
    past = "FROM incidents WHERE start_time < (SELECT start_time + INTERVAL 8 HOUR FROM clusters) ORDER BY start_time"
    assert demo.rows(f"SELECT cause, part_kind, jobs, aggressor IS NOT NULL, end_time IS NULL, cluster {past}") == [
        ("network", "leaf", 1, True, False, "simulated"),
        ("thermal", "gpu", 1, False, False, "simulated"),
        ("hardware", "gpu", 1, False, True, "simulated"),
        ("hang", "gpu", 1, False, False, "simulated"),
    ]
    failed = demo.rows("SELECT blame, part_kind FROM failed_jobs WHERE state = 'node_fail' ORDER BY end_time")
    assert failed == [("infrastructure", None), ("infrastructure", "gpu")]


def linked(demo, title):
    [name] = re.findall(rf"{title}.* http://[^/]+/\w+/([\w-]+)", demo.printed)
    return name


def test_the_underused_and_the_rl_job_are_analysed_and_raise_nothing(demo):
    """The hours that are not analysed must tell the same story as the minutes that are."""
    for title, least, most in ("An underused job", 0.6, 0.8), ("An RL job", 0.2, 0.4):
        job = linked(demo, title)
        shares = demo.rows(
            f"""SELECT sum(gpu_ms) FILTER (state = 'underused') / sum(gpu_ms) FROM ledger
            WHERE job = '{job}' GROUP BY time >= (SELECT start_time + INTERVAL 474 MINUTE FROM clusters)"""
        )
        assert [least < share < most for (share,) in shares] == [True, True]
        assert demo.rows(f"FROM stalls WHERE job = '{job}'") == []


def test_all_results_are_of_one_rules_version_so_that_no_report_warns(demo):
    assert demo.rows("SELECT DISTINCT rules_version FROM ledger WHERE state <> 'unmeasured'") == [(RULES_VERSION,)]


def test_the_stuck_rank_and_the_repair_are_those_of_the_script(demo):
    cluster = cluster_file.start(script := cluster_file.load(), 0)
    stuck, hot = (
        next(cluster.fault(each, 0).target.name for each in script.faults if each.knob == knob)
        for knob in ("stuck", "heat_sink")
    )
    assert demo.rows(f"SELECT part FROM incidents WHERE id = '{linked(demo, 'A stuck rank')}'") == [(stuck,)]
    [(nodes,)] = demo.rows(f"SELECT nodes FROM incidents WHERE part = '{hot}'")
    node = linked(demo, "A repaired node")
    assert nodes == [node]
    states = demo.rows(f"SELECT state FROM node_states WHERE node = '{node}' ORDER BY start_time")
    assert states == [("available",), ("drained",), ("available",)]


def test_each_job_is_booked_once_for_what_it_was_granted(demo):
    [(jobs, least, most)] = demo.rows(
        """SELECT count(*), min(booked / granted), max(booked / granted) FROM (
            SELECT any_value(gpus * epoch(end_time - start_time)) AS granted, coalesce(sum(gpu_ms), 0) / 1000 AS booked
            FROM jobs LEFT JOIN ledger USING (cluster, job, attempt)
            WHERE end_time < (SELECT start_time + INTERVAL 8 HOUR FROM clusters) GROUP BY job
        )"""
    )
    assert jobs > 100
    assert 0.99 < least <= most <= 1


def test_every_gpu_has_each_minute_once_and_raw_rows_are_rare(demo):
    day = "WHERE time < (SELECT start_time + INTERVAL 8 HOUR FROM clusters)"
    assert demo.rows(f"SELECT count(*), count(DISTINCT (gpu, time)) FROM gpu_minutes {day}") == [(256 * 480,) * 2]
    assert demo.rows(f"SELECT max(covered_ms) FROM gpu_minutes {day}") == [(60_000,)]
    [(raw,)] = demo.rows(f"SELECT count(*) FROM gpu {day}")
    assert 0 < raw < 256 * 8 * 3600 / 100


def test_a_busy_port_that_was_asked_for_is_refused_before_any_work():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        done = run(STALLSCOPE, "demo", "--listen", f"127.0.0.1:{busy.getsockname()[1]}")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: cannot listen on 127.0.0.1:")


def test_the_temporary_directory_goes_when_it_is_stopped_early(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(scratch)}}
    with running(STALLSCOPE, "demo", "--config", free_ports(tmp_path), text=True, **options) as process:
        assert process.stdout.readline().startswith("REAL")
        assert list(scratch.glob("stallscope-simulated-*"))
        process.send_signal(signal.SIGTERM)
        _, errors = process.communicate(timeout=90)
    assert "Traceback" not in errors
    assert not list(scratch.iterdir())
