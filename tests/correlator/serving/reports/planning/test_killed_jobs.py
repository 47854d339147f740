"""What killed jobs cost beside the ledger, and the checkpoint interval that follows from them."""

import pytest

from tests.support.planning import booked, job, node, pick, query, report, stall, words, write

KILLED = job("1", 0, 6, state="node_fail")
BOUNDS = "lost_at_least_gpu_hours", "lost_at_most_gpu_hours"
VIEW = "FROM killed_jobs('2026-01-01', '2027-01-01')"


def ledger(held, *spans):
    return [row for start, end, state in spans for row in booked(held, start, end, state, 5)]


def test_the_work_since_the_last_checkpoint_and_the_restart_are_lost(tmp_path):
    again = job("1", 7, 9)
    first = (0, 0.25, "startup"), (0.25, 3.75, "working"), (3.75, 4, "checkpoint"), (4, 5.75, "working")
    write(
        tmp_path,
        *(*KILLED, *again, node("n1", 0, 9)),
        ledger=[*ledger(KILLED, *first, (5.75, 6, "hardware")), *ledger(again, (7, 7.5, "startup"))],
        stalls=[stall(KILLED, 3.75, 4, "checkpoint", chronic=True), stall(KILLED, 5.75, 6, "hardware")],
    )
    assert pick(query(tmp_path, VIEW), "gpu_hours", "restart_gpu_hours", "in_ledger_gpu_hours", *BOUNDS) == [
        (48, 4, 2, 20, 20)
    ]
    since_then = "FROM usage('2026-03-02 04:00', '2026-03-02 07:30')"
    assert query(tmp_path, f"SELECT sum(gpu_ms) / 3.6e6 AS hours {since_then}") == [{"hours": 20}]
    assert pick(report("failures", tmp_path, "--price", "2"), *BOUNDS, "lost_at_most_cost") == [(20, 20, 40)]
    assert "lost 20 GPU-hours in unsaved work and restarts, of which the ledger shows 2" in words("losses", tmp_path)
    assert {"fix": "fewer killed jobs", "gained_gpu_hours": 18}.items() <= report("fixes", tmp_path)[0].items()


@pytest.mark.parametrize(
    ("measured_until", "checkpoints", "bounds"),
    [
        pytest.param(6, [], (2, 48), id="none was seen"),
        pytest.param(6, [(1.75, 2), (5.9, 6)], (2, 34), id="the last was cut short"),
        pytest.param(3, [(1.75, 2)], (2, 34), id="a later one may have been missed"),
        pytest.param(0, [], (0, 48), id="nothing was measured"),
    ],
)
def test_without_a_sure_checkpoint_there_are_bounds(tmp_path, measured_until, checkpoints, bounds):
    spans = [(0, 0.25, "startup"), (0.25, measured_until, "working")] if measured_until else []
    tables = {"ledger": ledger(KILLED, *spans), "stalls": [stall(KILLED, *each, "checkpoint") for each in checkpoints]}
    write(tmp_path, *KILLED, **{table: rows for table, rows in tables.items() if rows})
    assert pick(query(tmp_path, VIEW), *BOUNDS) == [pytest.approx(bounds)]


@pytest.mark.parametrize(("chronic", "killed"), [(None, 1), (True, 0)])
def test_chronic_waiting_does_not_make_a_timeout_the_infrastructures(tmp_path, chronic, killed):
    slow = job("1", 0, 6, state="timeout")
    write(tmp_path, *slow, stalls=[stall(slow, 0, 6, "storage", 0.3, chronic=chronic)])
    assert len(query(tmp_path, VIEW)) == killed


def test_the_interval_follows_youngs_formula_and_the_sites_own_rate(tmp_path):
    large = job("2", 0, 18, 64)
    writes = [stall(large, hour, hour + 0.05, "checkpoint", chronic=True) for hour in (1, 4.05, 7.1)]
    write(tmp_path, *KILLED, *large, stalls=writes)
    # One kill in 48 + 1,152 GPU-hours is one in 18.75 hours on 64 GPUs, and one in 150 hours on 8.
    rows = report("checkpoints", tmp_path)
    assert pick(rows, "up_to_gpus", "between_kills_s", "checkpoint_s", "basis", "usual_interval_s") == [
        (64, 67_500, 180, "measured", 10_800),
        (8, 540_000, 60, "assumed", None),
    ]
    assert [row["best_interval_s"] for row in rows] == pytest.approx([4929.5, 8049.8], abs=0.1)
    assert (rows[0]["usual_loss_pct"], rows[0]["best_loss_pct"]) == pytest.approx((9.67, 7.30), abs=0.01)
    assert pick(query(tmp_path, "FROM checkpoints"), "count", "usual_s") == [(3, 180)]
    assert "Cannot tell" in words("checkpoints", tmp_path, "--from", "2026-03-02 07:00")
