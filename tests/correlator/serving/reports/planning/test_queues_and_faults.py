"""The reports that need only the schedulers' records: waits, demand and failures."""

import pytest

from stallscope_correlator.common.records.clusters import Reservation
from tests.support.planning import at, job, node, pick, report, words, write


def test_only_jobs_that_started_have_a_wait(tmp_path):
    write(
        tmp_path,
        *job("waited", 2, 9, submit=1),
        *job("waited longer", 4, 9, submit=1),
        *job("gave up", None, 1.5, submit=1, state="cancelled", reason="Priority"),
        *job("waits", None, None, submit=1, state="pending", seen_time=at(9), reason="Priority"),
        *job("submitted who knows when", 3, 9),
        *job("large", None, 7, 128, submit=1, state="cancelled"),
        *job("no GPU", 8, 9, 0, submit=1),
    )
    columns = ("size", "jobs", "median_wait_s", "p95_wait_s", "never_started", "gave_up_after_s", "still_waiting")
    assert pick(report("waits", tmp_path), *columns, "waiting_for", "coverage_pct") == [
        ("5-8 GPUs", 5, 7200, 10_440, 1, 1800, 1, "Priority", 80),
        ("65-512 GPUs", 1, None, None, 1, 21_600, 0, None, 100),
    ]


def test_demand_has_exact_peaks_and_no_capacity_where_none_is_known(tmp_path):
    write(tmp_path, node("n1", 0, 1), *job("1", 0, 0.5), *job("2", 0.5, 2, 4, submit=0.25))
    columns = ("available_gpus", "running_gpus", "queued_gpus", "peak_demand_gpus", "time_short_pct", "coverage_pct")
    assert pick(report("demand", tmp_path, "--by", "hour"), *columns) == [
        (8, 6, 1, 12, 25, 100),
        (None, 4, 0, 4, None, 0),
    ]


def test_a_fault_is_one_however_its_state_changes_and_maintenance_is_none(tmp_path):
    write(
        tmp_path,
        node("n1", 0, 2),
        node("n1", 2, 3, "drained", reason="Xid 79"),
        node("n1", 3, 8, "down", reason="Not responding"),
        node("n1", 8, 18),
        node("n1", 18, None, "down", reason="Xid 79"),
        node("planned", 0, 4),
        node("planned", 4, 24, "down", reason="firmware"),
        Reservation(cluster="c", name="m", nodes=["planned"], maintenance=True, start_time=at(4), end_time=at(24)),
        node("down from the first", 0, 24, "down", reason="old"),
        *job("killed", 0, 3, state="node_fail"),
        *job("failed by itself", 9, 10, state="failed"),
    )
    day = ("--from", "2026-03-02", "--to", "2026-03-03")
    [row] = report("failures", tmp_path, *day)
    assert pick([row], "node_days", "faults", "nodes_hit", "down_node_days", "median_repair_s", "still_down") == [
        (3, 2, 1, 1.5, 6 * 3600, 1)
    ]
    assert pick([row], "faults_per_1000_node_days", "jobs_killed", "killed_gpu_hours") == [
        (pytest.approx(2000 / 3), 1, 24)
    ]
    assert pick(
        report("failures", tmp_path, *day, "--by", "reason"), "reason", "faults", "jobs_killed", "node_days"
    ) == [
        ("Xid 79", 2, 1, 3),
        ("old", 0, 0, 3),
    ]


def test_an_imported_list_of_nodes_does_not_vouch_for_their_health(tmp_path):
    said = words("failures", write(tmp_path, node("n1", 0, 24), *job("1", 0, 3, state="node_fail")))
    assert "killed 1 job that had run 24 GPU-hours" in said
    assert "The states of nodes are not known" in said
    assert "0 faults" not in said
