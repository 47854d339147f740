"""A running correlator reads each second once, and still gives the results of one undisturbed run."""

import duckdb
import pytest
from stallscope_correlator.analysis.attribution.analysis import Analysis
from stallscope_correlator.analysis.attribution.live import LiveAnalysis

from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support.scenes import BEGAN, batches, everything, phase, store_scenes

STEP_S = 11


@pytest.fixture(scope="module")
def scenes():
    """One job on two nodes. The second is silent across the ends of steps, once for long."""
    first = phase("resnet", 40) + phase("slow disk", 50) + phase("resnet", 42)
    silent = {*range(20, 24), *range(41, 46), *range(97, 113)}
    return {"n1": first, "n2": [[] if second in silent else rows for second, rows in enumerate(first)]}


@pytest.fixture(scope="module")
def undisturbed(scenes, tmp_path_factory):
    store_scenes(folder := tmp_path_factory.mktemp("undisturbed"), **scenes)
    found = everything(folder)
    assert len(found["stalls"]) == 1
    assert {row[3] for row in found["ledger"]} == {"startup", "working", "storage", "unmeasured"}
    return found


def take(store, live, some):
    with store.change() as change:
        store_batches(change, some)
    live.update(max(store.manifest.latest.values()))


@pytest.mark.parametrize(
    "delays",
    [
        pytest.param({}, id="on time"),
        pytest.param({2: 1, 3: 1, 4: 2, 5: 6}, id="late by moments, across a minute, and by too much to rewind"),
    ],
)
def test_rows_as_they_come(delays, scenes, undisturbed, tmp_path):
    first, second = (list(batches(scene, node, STEP_S)) for node, scene in scenes.items())
    with open_store(tmp_path) as store:
        live = LiveAnalysis(store, lambda: Analysis(600))
        for turn, batch in enumerate(first):
            take(store, live, [batch, *(each for i, each in enumerate(second) if i + delays.get(i, 0) == turn)])
    assert everything(tmp_path) == undisturbed


def test_a_read_that_fails_halfway_books_nothing_twice(tmp_path):
    first, second = batches(phase("resnet", 46), seconds_each=23)  # The first ends on a minute.
    with open_store(tmp_path) as store:
        take(store, live := LiveAnalysis(store, lambda: Analysis(600)), [first])
        with store.change() as change:
            store_batches(change, [second])
        late_in_the_read = tmp_path / store.snapshot().files("tasks")[-1].path
        hidden = late_in_the_read.rename(tmp_path / "hidden")
        with pytest.raises(duckdb.IOException):
            take(store, live, [])
        hidden.rename(late_in_the_read)
        take(store, live, [])
    assert sum(row[4] for row in everything(tmp_path)["ledger"]) == 46_000


def test_a_long_repair_holds_up_no_new_stall_shows_nothing_until_it_is_whole_and_outlives_a_restart(tmp_path):
    scene = phase("resnet", 180) + phase("slow disk", 20)
    late, *early, newest = batches(scene, seconds_each=20)

    def seconds_and_stalls():
        with open_views(tmp_path, used_in="ledger stalls") as views:
            return views.sql("SELECT sum(gpu_ms) // 1000, (SELECT count(*) FROM stalls) FROM ledger").fetchall()[0]

    with open_store(tmp_path) as store:
        with store.change() as change:  # So many nodes that a cycle has time for one minute.
            change.manifest.latest = dict.fromkeys(map(str, range(1024)), BEGAN)
        take(store, live := LiveAnalysis(store, lambda: Analysis(600)), early)
        take(store, live, [late, newest])
        assert seconds_and_stalls() == (180, 1)
    with open_store(tmp_path) as store:
        live = LiveAnalysis(store, lambda: Analysis(600))
        while store.manifest.repairing_from:
            assert seconds_and_stalls() == (180, 1)
            take(store, live, [])
    assert seconds_and_stalls() == (200, 1)
