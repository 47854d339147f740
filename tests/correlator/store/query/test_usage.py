import pytest

from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store import records
from stallscope_correlator.store.writer import open_store
from tests.support.history import HOUR, MIDNIGHT, add, ask, at

T = MIDNIGHT
WHOSE = {"cluster": "c", "job": "1", "attempt": T}
EVER = "'-infinity', 'infinity'"


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as store:
        yield store


def put(store, *rows):
    with store.change() as change:
        for row in rows:
            records.put(change, type(row), [row])


def run(store, start, seen, gpus=2):
    job = Job(**WHOSE, state="running", start_time=start, seen_time=seen)
    put(store, job, Grant(**WHOSE, node="a", gpus=gpus, start_time=start))


def book(store, minute, gpu_ms, whose=WHOSE, node="a"):
    add(
        store,
        "ledger",
        [whose | {"time": minute, "node": node, "state": "working", "gpu_ms": gpu_ms, "settled": minute + 60}],
    )


def test_the_ledger_shows_what_agents_missed_in_each_minute(store):
    run(store, T + 30, T + 130)
    book(store, T + 60, 100_000)
    assert ask(store, f"SELECT epoch(time) - {T}, state, gpu_ms FROM ledger ORDER BY ALL") == [
        (0, "unmeasured", 60_000),
        (60, "unmeasured", 20_000),
        (60, "working", 100_000),
        (120, "unmeasured", 20_000),
    ]
    assert ask(store, "SELECT state, gpu_ms FROM ledger_hours ORDER BY ALL") == [
        ("unmeasured", 100_000),
        ("working", 100_000),
    ]


def test_a_cut_minute_counts_by_the_part_of_the_grant_inside(store):
    run(store, T + 30, T + 60)
    book(store, T, 60_000)
    assert ask(store, f"SELECT state, gpu_ms FROM usage({at(T)}, {at(T + 40)})") == [("working", 20_000)]
    assert ask(store, f"FROM usage({at(T)}, {at(T + 30)})") == []


def test_a_seventh_of_a_gpu_adds_up_however_it_is_cut(store):
    run(store, T, T + HOUR, gpus=1 / 7)
    assert ask(store, "SELECT sum(gpu_ms) FROM ledger") == [(round(3_600_000 / 7),)]


@pytest.mark.parametrize(("behind_s", "unmeasured"), [(8, []), (61, [("unmeasured", 122_000)])])
def test_analysis_is_waited_for_only_while_it_is_live(store, behind_s, unmeasured):
    run(store, T, T + 60 + behind_s)
    book(store, T, 120_000)
    with store.change() as change:
        change.manifest.analysed_until = T + 60
    assert ask(store, f"SELECT state, gpu_ms FROM usage({EVER}) ORDER BY ALL") == [*unmeasured, ("working", 120_000)]


def test_a_process_without_a_grant_takes_free_time_of_its_node(store):
    followed = ClusterState(cluster="c", scheduler="slurm", status="ok", start_time=T, seen_time=T + 60)
    put(store, followed, NodeState(cluster="c", node="a", state="available", gpus=2, gpu_model="H100", start_time=T))
    book(store, T, 50_000, {"job": "pid:7"}, node="a.example.org")
    found = ask(
        store, f"SELECT cluster, node, gpu_model, installed_ms, allocated_ms, no_demand_ms FROM capacity({EVER})"
    )
    assert found == [("c", "a", "H100", 120_000, 50_000, 70_000)]


def test_without_a_scheduler_gpus_are_installed_while_they_are_reported(store):
    add(store, "gpu", [{"time": T + second, "node": "a", "gpu": gpu} for second in range(1, 61) for gpu in "xy"])
    run(store, T + 30, T + 100, gpus=1)
    found = ask(store, f"SELECT cluster, installed_ms, allocated_ms, unallocated_ms FROM capacity({EVER}) ORDER BY ALL")
    assert found == [("c", 120_000, 30_000, 90_000), ("c", None, 40_000, None)]


def test_a_step_of_nothing_is_refused(store):
    run(store, T, T + 60)
    with pytest.raises(UserError, match="positive interval"):
        ask(store, f"FROM usage_by({EVER}, '0 seconds')")
