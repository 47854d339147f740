"""Analysis goes on from a saved state, and does without one that is damaged or of other rules."""

import random
from pathlib import Path

import msgspec
import pytest
import zstandard

from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.analysis.state import RULES_VERSION
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.writer import open_store
from tests.support.reanalysis import differences, results
from tests.support.scenes import BEGAN, batches, everything, phase, store_scenes


@pytest.fixture(scope="module")
def scene():
    faults = phase("slow disk", 70) + [[]] * 4 + phase("cpus taken", 30) + phase("resnet", 15) + [[]] * 50
    return phase("resnet", 40) + faults + phase("slow loaders", 25) + phase("resnet", 150)


@pytest.fixture(scope="module")
def undisturbed(scene, tmp_path_factory):
    store_scenes(folder := tmp_path_factory.mktemp("undisturbed"), n1=scene)
    found = everything(folder)
    assert len(found["stalls"]) == 3
    return found


def deliver(folder, groups):
    """Each group meets a correlator that has just started."""
    for group in groups:
        with open_store(folder) as store:
            with store.change() as change:
                store_batches(change, group)
            analyse_all(store, 600)
            compact(store)


def test_rows_that_arrive_late_twice_and_out_of_order(scene, undisturbed, tmp_path):
    shuffled = [batch for batch in batches(scene) if batch.tables] * 2
    random.Random(1).shuffle(shuffled)
    deliver(tmp_path, (shuffled[start::6] for start in range(6)))
    assert not differences(everything(tmp_path), undisturbed)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-1])])
def test_a_damaged_or_missing_state_is_recomputed(harm, scene, undisturbed, tmp_path, caplog):
    *most, last = batches(scene)
    deliver(tmp_path, [most])
    for state in (tmp_path / "states").iterdir():
        harm(state)
    deliver(tmp_path, [[last]])
    assert not differences(everything(tmp_path), undisturbed)
    assert "is damaged" in caplog.text


def of_earlier_rules(folder):
    for path in (folder / "states").iterdir():
        path.write_bytes(zstandard.compress(msgspec.msgpack.encode((RULES_VERSION - 1, "of another shape"))))


@pytest.mark.parametrize("second", [265, 325], ids=["in a stall", "after the stalls"])
def test_new_rules_warm_up_and_carry_on(second, scene, undisturbed, tmp_path):
    sent = list(batches(scene))
    deliver(tmp_path, [sent[: second // 5]])
    of_earlier_rules(tmp_path)
    deliver(tmp_path, [sent[second // 5 :]])
    assert not differences(everything(tmp_path), undisturbed)


def test_late_rows_from_the_time_of_earlier_rules_warm_up_too(scene, undisturbed, tmp_path):
    sent = list(batches(scene))
    late = sent.pop(27)
    deliver(tmp_path, [sent[:42], sent[42:54], sent[54:]])
    of_earlier_rules(tmp_path)
    deliver(tmp_path, [[], [late]])
    assert not differences(everything(tmp_path), undisturbed)


def test_a_stall_that_began_before_the_warm_up_keeps_its_old_part(tmp_path):
    sent = list(batches(phase("resnet", 40) + phase("slow disk", 1400), seconds_each=60))
    deliver(tmp_path, [sent[:-1]])
    of_earlier_rules(tmp_path)
    deliver(tmp_path, [sent[-1:]])
    found = results(tmp_path, {"stalls": f"SELECT epoch(start_time) - {BEGAN}, epoch(end_time) - {BEGAN} FROM stalls"})
    (began, cut), (goes_on, ended) = found["stalls"]
    assert (began, goes_on, ended) == (40, cut, 1440)
    assert sum(row[4] for row in everything(tmp_path)["ledger"]) == 1_440_000


def test_old_states_are_thinned_out(tmp_path):
    store_scenes(tmp_path, n1=phase("resnet", 3 * 3600, cgroup=None, tasks=None, disk=None, nic=None, tcp=None))
    with open_store(tmp_path) as store:
        ages = [BEGAN + 3 * 3600 - until for until in store.manifest.states]
    assert (sum(age <= 3660 for age in ages), sum(age > 3660 for age in ages)) == (14, 3)


@pytest.mark.parametrize("states_are_usable", [True, False])
def test_results_outlive_their_raw_rows_when_late_rows_or_new_rules_come(states_are_usable, tmp_path):
    scene = phase("resnet", 40) + phase("slow disk", 20) + phase("resnet", 360)
    first, *rest = batches(scene, seconds_each=70)
    deliver(tmp_path, [[first, *rest[:2]], rest[2:]])
    before = everything(tmp_path)["stalls"]
    with open_store(tmp_path) as store, store.change() as change:
        change.manifest.files = [file for file in change.manifest.files if file.table != "cgroup"]
        change.manifest.raw_from = BEGAN + 120
        change.manifest.analyse_from(BEGAN)
    for state in () if states_are_usable else (tmp_path / "states").iterdir():
        state.write_bytes(b"")
    deliver(tmp_path, [[]])
    after = everything(tmp_path)
    assert (len(before), after["stalls"]) == (1, before)
    assert sum(row[4] for row in after["ledger"]) == 420_000
