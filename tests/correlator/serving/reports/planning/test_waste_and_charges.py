"""Underused and chronic time in reports, the ranking of waste, filters and chargeback."""

import pytest

from tests.support.planning import booked, job, node, pick, query, report, stallscope, words, write

SWEEP = [
    job(str(10 + task), 0, 2, 2, node="n1", owner="ann", team="vision", shown_as=f"10_{task}", qos="low")
    for task in range(2)
]
LOADER = job("20", 0, 4, 4, node="n2", owner="bob", team="speech", partition="long", qos="high")
VICTIM = job("30", 0, 4, 4, node="n2", owner="cy", team="speech", partition="short")
EVER = "'2026-01-01', '2027-01-01'"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rows = [
        (SWEEP[0], 0, 2, "idle"),
        (SWEEP[1], 0, 0.5, "underused"),
        (SWEEP[1], 0.5, 2, "working"),
        (LOADER, 0, 1, "underused"),
        (LOADER, 3, 4, "working"),
        (VICTIM, 0, 3, "working"),
        (VICTIM, 3, 4, "storage"),
    ]
    return write(
        tmp_path_factory.mktemp("waste"),
        *(*SWEEP[0], *SWEEP[1], *LOADER, *VICTIM, node("n1", 0, 4, model="A10"), node("n2", 0, 4)),
        ledger=[*(each for row in rows for each in booked(*row, 5)), *booked(LOADER, 1, 3, "storage", 5, chronic=True)],
    )


def test_underused_is_neither_work_nor_a_loss_and_chronic_waiting_is_the_jobs(data):
    parts = (f"{part}_gpu_hours" for part in ("allocated", "working", "underused", "job_losses", "infrastructure"))
    assert pick(report("usage", data), "team", *parts) == [("speech", 32, 16, 4, 8, 4), ("vision", 8, 3, 1, 0, 0)]
    assert pick(report("losses", data), "cause", "blame", "lost_gpu_hours", "chronic_gpu_hours") == [
        ("storage", None, 12, 8),
        ("idle", "job", 4, None),
    ]
    said = words("losses", data)
    assert ("the infrastructure caused 25.0% and the jobs 75.0%" in said, "5 GPU-hours were underused" in said) == (
        1,
        1,
    )
    assert pick(report("goodput", data, "--by", "cluster"), "goodput_pct", "underused_pct", "at_most_pct") == [
        (47.5, 12.5, 47.5)
    ]


@pytest.mark.parametrize("source", ["ledger", "ledger_hours", f"usage({EVER})", f"team_usage({EVER})"])
def test_every_view_of_the_accounts_keeps_chronic_time_apart(data, source):
    rows = query(data, f"SELECT chronic, sum(gpu_ms) / 3.6e6 AS hours FROM {source} GROUP BY ALL ORDER BY ALL")
    assert pick(rows, "chronic", "hours") == [(False, 32), (True, 8)]


def test_waste_is_ranked_with_its_leading_cause_and_agrees_with_the_ledger(data):
    rows = report("waste", data)
    assert pick(rows, "rank", "owner", "wasted_gpu_hours", "wasted_pct", "leading_cause", "worst_jobs") == [
        (1, "ann", 5, 62.5, "idle", ["10", "11"]),
        (2, "bob", 4, 25, "storage", ["20"]),
    ]
    [ledger] = query(data, "SELECT sum(gpu_ms) / 3.6e6 AS hours FROM ledger WHERE state IN ('idle', 'underused')")
    assert sum(row["wasted_gpu_hours"] for row in rows) == ledger["hours"]
    assert pick(report("waste", data, "--by", "array"), "array_job", "wasted_gpu_hours") == [("10", 5), ("20", 4)]


def test_waste_is_ranked_by_cost_only_if_all_of_it_has_a_price(data):
    some = ("--price", "H100=3")
    assert pick(report("waste", data, *some), "owner", "wasted_cost") == [("ann", None), ("bob", 12)]
    assert pick(report("waste", data, *some, "--price", "1"), "owner", "wasted_cost") == [("bob", 12), ("ann", 5)]


def test_the_charge_follows_model_partition_and_qos(data):
    flags = ("--price", "H100=2", "--price", "A10=1", "--qos-factor", "high=1.5", "--qos-factor", "low=0")
    rows = report("usage", data, "--by", "partition,qos", *flags, "--partition-factor", "long=2")
    assert set(pick(rows, "partition", "qos", "cost", "infrastructure_cost", "charged_cost")) == {
        ("long", "high", 32, 0, 96),
        ("short", None, 32, 8, 24),
        (None, "low", 8, 0, 0),
    }
    assert "No job here has the partition lnog" in words("usage", data, *flags, "--partition-factor", "lnog=2")


def test_filters_narrow_a_report_and_one_that_cannot_apply_them_says_so(data):
    flags = ("--team", "speech", "--user", "bob", "--user", "ann")
    assert pick(report("usage", data, *flags, "--by", "job"), "job", "allocated_gpu_hours") == [("20", 16)]
    assert pick(report("waits", data, "--partition", "short"), "jobs") == [(1,)]
    assert "Nothing to report" in words("capacity", data, "--cluster", "it's elsewhere")
    assert "cannot filter by --team" in stallscope("report", "power", "--data", data, "--team", "x").stderr
    said = words("all", data, "--qos", "low")
    assert ("qos low" in said, "Who wastes most" in said, "installed" in said) == (True, True, False)


def test_fixes_are_ranked_beside_the_queue_and_agree_with_the_ledger(tmp_path):
    runs, waits = job("1", 0, 4, submit=0), job("2", None, 4, 4, submit=0, state="cancelled")
    ledger = [*booked(runs, 0, 1, "storage"), *booked(runs, 1, 1.5, "thermal"), *booked(runs, 1.5, 4, "working")]
    write(tmp_path, *runs, *waits, node("n1", 0, 4), node("n2", 0, 4, "down", gpus=3), ledger=ledger)
    rows = report("fixes", tmp_path)
    assert pick(rows[:4], "fix", "gained_gpus", "gained_gpu_hours", "queued_gpus", "of_queue_pct") == [
        ("faster repairs", 3, 12, 4, 75),
        ("storage", 2, 8, 4, 50),
        ("cooling", 1, 4, 4, 25),
        ("ending idle jobs", 0, 0, 4, 0),
    ]


def test_scheduling_gives_back_no_more_than_was_queued(tmp_path):
    write(tmp_path, node("n1", 0, 4), *job("1", None, 4, 2, submit=0, state="cancelled"))
    assert pick(report("fixes", tmp_path)[:1], "fix", "gained_gpus") == [("tighter scheduling", 2)]


def test_a_fix_that_nothing_measured_is_not_said_to_gain_nothing(tmp_path):
    rows = report("fixes", write(tmp_path, *job("1", 0, 4), node("n1", 0, 4)))
    assert pick(rows, "fix", "queued_gpus") == [("faster repairs", None), ("tighter scheduling", None)]
