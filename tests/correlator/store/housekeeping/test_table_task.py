import pickle

import pytest

from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.housekeeping.table_task import roll_up_and_compact, split_by_table
from stallscope_correlator.store.staging import StagingArea
from stallscope_correlator.store.writer import open_store
from tests.support.history import MIDNIGHT, add, ask

MINUTES = "SELECT samples, power_w FROM gpu_minutes"


def measure(store, second, power_w):
    add(store, "gpu", [{"time": MIDNIGHT + second, "node": "a", "gpu": "GPU-1", "power_w": power_w}])


def task(store, table="gpu"):
    share = pickle.loads(pickle.dumps(split_by_table(store.snapshot())[table]))
    return roll_up_and_compact(share, StagingArea(share, "test"))


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as store:
        measure(store, 1, 100)
        yield store


def test_a_task_that_ran_twice_counts_once_and_keeps_rows_that_came_meanwhile(store):
    before, first, second = store.manifest, task(store), task(store)
    assert store.manifest is before
    measure(store, 2, 300)
    assert first.applies_to(store.manifest)
    with store.change() as change:
        first.apply(change, change.adopt)
    assert ask(store, MINUTES) == [(1, 100)]
    assert not second.applies_to(store.manifest)
    roll_up(store)
    assert ask(store, MINUTES) == [(2, 200)]


def test_a_task_is_outdated_once_the_owner_has_done_its_work(store):
    late = task(store)
    roll_up(store)
    assert not late.applies_to(store.manifest)


def test_a_task_is_outdated_by_sums_that_it_did_not_see(store):
    late = task(store)
    add(store, "gpu_minutes", [{"time": MIDNIGHT, "node": "a", "gpu": "GPU-1", "samples": 1}])
    assert not late.applies_to(store.manifest)
