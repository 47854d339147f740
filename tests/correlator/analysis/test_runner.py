"""However rows arrive, the results are those of one undisturbed run."""

import random
from pathlib import Path

import msgspec
import pytest
import zstandard
from stallscope_correlator.analysis.attribution.analysis import Analysis
from stallscope_correlator.analysis.attribution.runner import update_results, watermark
from stallscope_correlator.analysis.attribution.state import RULES_VERSION, State

from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.writer import open_store
from tests.support.scenes import BEGAN, batches, everything, phase, store_scenes


@pytest.fixture(scope="module")
def scene():
    faults = phase("slow disk", 70) + [[]] * 4 + phase("cpus taken", 30) + phase("resnet", 15) + [[]] * 50
    return phase("resnet", 40) + faults + phase("slow loaders", 25)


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
            update_results(store, Analysis(600), max(store.manifest.latest.values()))
            compact(store)


def test_rows_that_arrive_in_order(scene, undisturbed, tmp_path):
    deliver(tmp_path, ([batch] for batch in batches(scene, seconds_each=47)))
    assert everything(tmp_path) == undisturbed


def test_rows_that_arrive_late_twice_and_out_of_order(scene, undisturbed, tmp_path):
    shuffled = [batch for batch in batches(scene) if batch.tables] * 2
    random.Random(1).shuffle(shuffled)
    deliver(tmp_path, (shuffled[start::6] for start in range(6)))
    assert everything(tmp_path) == undisturbed


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-1])])
def test_a_damaged_or_missing_state_is_recomputed(harm, scene, undisturbed, tmp_path, caplog):
    *most, last = batches(scene)
    deliver(tmp_path, [most])
    for state in (tmp_path / "states").iterdir():
        harm(state)
    deliver(tmp_path, [[last]])
    assert everything(tmp_path) == undisturbed
    assert "is damaged" in caplog.text


def test_a_state_of_earlier_rules_carries_on_and_the_past_stays_as_it_is(scene, undisturbed, tmp_path):
    *most, last = batches(scene)
    deliver(tmp_path, [most])
    before = {path.name for path in (tmp_path / "states").iterdir()}
    for path in (tmp_path / "states").iterdir():
        older = RULES_VERSION - 1, State.decode(path.read_bytes())
        path.write_bytes(zstandard.compress(msgspec.msgpack.encode(older)))
    deliver(tmp_path, [[last]])
    assert before <= {path.name for path in (tmp_path / "states").iterdir()}
    assert everything(tmp_path) == undisturbed


def test_old_states_are_thinned_out(tmp_path):
    store_scenes(tmp_path, n1=phase("resnet", 3 * 3600, cgroup=None, tasks=None, disk=None, nic=None, tcp=None))
    with open_store(tmp_path) as store:
        ages = [BEGAN + 3 * 3600 - until for until in store.manifest.states]
    assert (sum(age <= 3660 for age in ages), sum(age > 3660 for age in ages)) == (13, 3)


@pytest.mark.parametrize(
    ("latest", "expected"),
    [
        pytest.param({"a": 999, "b": 995}, 995, id="waits for the slowest"),
        pytest.param({"a": 999, "b": 970}, 990, id="but ten seconds at most"),
        pytest.param({"a": 999, "b": 100}, 999, id="and not for one that is long gone"),
        pytest.param({"a": 500, "b": 100}, 500, id="never beyond the data"),
        pytest.param({"a": 2000}, 1000, id="nor into the future"),
    ],
)
def test_watermark(latest, expected):
    assert watermark(Manifest(version=1, latest=latest), now=1000.4) == expected


@pytest.mark.parametrize("states_are_usable", [True, False])
def test_results_outlive_their_raw_rows_when_late_rows_or_new_rules_come(states_are_usable, tmp_path):
    scene = phase("resnet", 40) + phase("slow disk", 20) + phase("resnet", 150)
    first, *rest = batches(scene, seconds_each=70)
    deliver(tmp_path, [[first, rest[0]], rest[1:]])
    before = everything(tmp_path)["stalls"]
    with open_store(tmp_path) as store, store.change() as change:
        change.manifest.files = [file for file in change.manifest.files if file.table != "cgroup"]
        change.manifest.raw_from, change.manifest.unanalysed_from = BEGAN + 120, BEGAN
    for state in () if states_are_usable else (tmp_path / "states").iterdir():
        state.write_bytes(b"")
    deliver(tmp_path, [[]])
    after = everything(tmp_path)
    assert (len(before), after["stalls"]) == (1, before)
    assert sum(row[4] for row in after["ledger"]) == 210_000
