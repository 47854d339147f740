"""What the Capacity dashboard answers for planners, against the ledger."""

import pytest

from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store.records import put
from stallscope_correlator.store.writer import open_store
from tests.dashboards import seeded
from tests.dashboards.reading import DAY, columns, panel, titled
from tests.dashboards.seeded import BEGAN, ENDED

pytestmark = pytest.mark.slow


def test_capacity_agrees_with_the_documented_views(connection, shown):
    def totals(title):
        return {name: sum(points.values()) for name, points in titled(shown["capacity"], title).items()}

    span = f"to_timestamp({BEGAN}), to_timestamp({ENDED})"
    sums = f"SELECT _state_label(state, chronic), sum(gpu_ms)::DOUBLE / 3.6e6 FROM usage({span}) GROUP BY ALL"
    by_state = dict(connection.execute(sums))
    assert totals("Allocated GPU-hours") == pytest.approx(by_state)
    assert totals("Installed")["allocated"] == pytest.approx(sum(by_state.values()))
    assert sum(totals("Installed").values()) == pytest.approx(27 * 8 * seeded.LASTS_S / 3600)
    assert totals("GPU-hours lost") == pytest.approx(
        {"unknown": 0}
        | {state: hours for state, hours in by_state.items() if state not in ("working", "underused", "unmeasured")}
    )
    measured = [row for row in shown["capacity"]["Teams"] if row["Unmeasured"] < 100]
    assert max(measured, key=lambda row: row["Idle or starting"])["Team"] == "platform"
    assert {row["Working"] for row in shown["capacity"]["Teams"] if row not in measured} == {None}
    assert columns(titled(shown["capacity"], "Queue waits, by"), "Size", "Jobs", "Median", "Waiting") == [
        ("2-8 GPUs", 2, 50, 1)
    ]


@pytest.mark.parametrize(
    ("by", "first"), [("user", "user4"), ("team", "platform"), ("job name", "forgotten"), ("array", seeded.IDLE_JOB)]
)
def test_the_idle_job_wastes_most(connection, by, first):
    worst, *_ = panel(connection, "capacity", "Waste by", by=by)
    assert (worst["Who"], worst["Leading cause"], worst["Idle hours"]) == (first, "idle", 2)  # 40 GPUs for 3 minutes.
    assert worst["Worst jobs"].startswith(seeded.IDLE_JOB)
    assert worst["Cost"] == pytest.approx(seeded.PRICE * worst["Wasted hours"], abs=0.15)


def test_a_killed_job_that_nobody_measured_may_have_lost_all_its_work(shown):
    [killed] = titled(shown["capacity"], "Jobs that the infrastructure")
    assert (killed["Job"], killed["Lost at least"]) == (seeded.UNSEEN_JOB, 0)
    assert killed["Cost at most"] == round(8 / 60 * seeded.PRICE, 2)  # 8 GPUs for a minute.
    for size in titled(shown["capacity"], "How often"):
        assert size["Best interval"] == pytest.approx((2 * 60 * size["Between kills"]) ** 0.5)


def test_fixes_and_charges_agree_with_the_ledger(connection, shown):
    sums = "SELECT state, chronic, sum(gpu_ms)::DOUBLE / 3.6e6 FROM ledger GROUP BY ALL"
    hours = {(state, chronic): total for state, chronic, total in connection.execute(sums)}
    fixes = {row["Fix"]: row for row in titled(shown["capacity"], "What each fix")}
    assert fixes["network"]["GPUs gained"] == pytest.approx(hours["network", False] * 3600 / seeded.LASTS_S, abs=0.1)
    assert fixes["storage"]["Of those, chronic"] == round(hours["storage", True], 1)
    faults = sum(hours[state, False] for state in ("network", "storage", "thermal", "hardware"))
    charged = sum(row["Charged"] for row in titled(shown["capacity"], "Chargeback"))
    assert charged == pytest.approx(seeded.PRICE * (sum(hours.values()) - faults), abs=0.03)


def test_demand_that_grows_by_a_gpu_a_day_runs_out_on_the_day_that_it_must(tmp_path):
    first, ours = BEGAN // DAY * DAY, {"cluster": "east", "node": "big"}
    days = [
        {
            "job": str(day),
            "attempt": 0,
            "gpus": day + 1,
            "start_time": first + day * DAY,
            "end_time": first + (day + 1) * DAY,
        }
        for day in range(60)
    ]
    with open_store(tmp_path) as store, store.change() as change:
        put(change, NodeState, [NodeState(**ours, state="available", gpus=100, start_time=first)])
        put(
            change,
            ClusterState,
            [
                ClusterState(
                    cluster="east", scheduler="slurm", status="ok", start_time=first, seen_time=first + 60 * DAY
                )
            ],
        )
        put(change, Job, [Job(cluster="east", state="completed", **each) for each in days])
        put(change, Grant, [Grant(**ours, **each) for each in days])
    with seeded.connected(tmp_path) as connection:
        rows = panel(connection, "capacity", "GPUs, rack power", first + 59 * DAY, first + 60 * DAY)
    assert columns(rows, "Name", "Outlook", "Expected", "Change a week") == [("east", "runs out", "2026-12-29", 7)]
