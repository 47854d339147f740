import time

import pytest

from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.store import records
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from tests.support.history import HOUR, MIDNIGHT, add, analysed, ask

T = MIDNIGHT


@pytest.fixture(params=[roll_up, lambda store: None], ids=["rolled up", "raw"])
def arrive(request, store):
    def arrive(table, second, **values):
        add(store, table, [{"time": T + second, "node": "a", **values}])
        request.param(store)

    return arrive


def test_the_inventory_has_the_latest_facts_and_no_capacity_for_a_silence(store, arrive):
    for second, driver in ((HOUR, "580"), (1, "570")):
        arrive("gpu", second, gpu="x")
        arrive("gpu_info", second, gpu="x", model="H100", driver=driver)
    found = ask(store, "SELECT gpu, model, driver, epoch(first_seen_time), epoch(last_seen_time) FROM inventory")
    assert found == [("x", "H100", "580", T + 1, T + HOUR)]
    assert ask(store, "SELECT installed_ms FROM capacity('-infinity', 'infinity')") == [(2000,)]


def test_a_failing_source_says_when_it_last_worked(store, arrive):
    for second, status, detail in (
        (1, "ok", None),
        (90, "failing", "timed out"),
        (30, "ok", None),
        (60, "failing", "EIO"),
    ):
        arrive("source_health", second, source="nfs", status=status, detail=detail)
    assert ask(store, "SELECT status, detail, epoch(last_good_time) FROM sources") == [("failing", "timed out", T + 30)]


def test_nodes_are_expected_by_a_scheduler_or_by_their_past(store):
    add(store, "host", [{"time": int(time.time()), "node": "a.example.org"}, {"time": T, "node": "gone"}])
    with store.change() as change:
        records.restate(change, NodeState, [NodeState(cluster="c", node=name, state="available") for name in "ab"], T)
    assert ask(store, "SELECT node, cluster, reporting FROM nodes ORDER BY node") == [
        ("a.example.org", "c", True),
        ("b", "c", False),
        ("gone", None, False),
    ]


def test_a_long_range_counts_only_the_measured_part_of_an_hour(store):
    for minute in (10, 130):
        add(store, "gpu", [{"time": T + 60 * minute + second, "node": "a", "gpu": "x"} for second in range(1, 61)])
        booked = {"time": T + 60 * minute, "job": "1", "node": "a", "state": "working", "gpu_ms": 60_000}
        add(store, "ledger", [booked | {"settled": T + 60 * minute + 60}])
    roll_up(store)
    analysed(store, T + 3 * HOUR)
    spans = "data_spans('2000-01-01', '2100-01-01') WHERE kind = 'measured'"
    assert ask(store, f"SELECT sum(epoch(end_time - start_time)) FROM {spans}") == [(120,)]
