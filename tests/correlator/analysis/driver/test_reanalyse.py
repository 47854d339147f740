"""A shorter grace turns a job's first minute from start-up into an idle stall. All else must stay as it is."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from stallscope_collector import wire
from stallscope_correlator import incidents
from stallscope_correlator.analysis.driver.requests import reanalyse
from stallscope_correlator.analysis.driver.shards import Shards
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.common.records.damage import DamagedFile
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.writer import open_store
from tests.support.commands import eventually
from tests.support.planning import stallscope
from tests.support.reanalysis import Counted, analyse, differences, results
from tests.support.scenes import BEGAN, batches, phase

OLD_GRACE_S, GRACE_S = 600, 10
START = BEGAN // 60 * 60
END = BEGAN + 3320
PAUSES = START + 240, START + 360
TOLD = {table: f"FROM {table}" for table in ("incidents", "notifications")}


@pytest.fixture(scope="module")
def sent():
    """The silence is long enough for the ledger to be rolled up."""
    first = phase("idle", 50) + phase("resnet", 25) + phase("slow disk", 40) + phase("resnet", 10)
    return [batch for batch in batches(first + [[]] * (END - BEGAN - 145) + phase("resnet", 20)) if batch.tables]


def stored(folder, some):
    with open_store(folder) as store, store.change() as change:
        store_batches(change, some)
    return folder


@pytest.fixture(scope="module")
def undisturbed(sent, tmp_path_factory):
    analyse(folder := stored(tmp_path_factory.mktemp("undisturbed"), sent), GRACE_S)
    found = results(folder)
    assert [stall[1] for stall in found["stalls"]] == ["idle", "storage"]
    return found


@pytest.fixture(scope="module")
def original(sent, tmp_path_factory):
    analyse(folder := stored(tmp_path_factory.mktemp("original"), sent), OLD_GRACE_S, PAUSES)
    with open_store(folder) as store:
        incidents.update(store, BEGAN + 200)
        assert store.snapshot().has("ledger_hours")
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "data")


def run(folder, since=0, until=END, watch=lambda *_: None, grace_s=GRACE_S):
    """Returns how many steps it took."""
    workers = Counted()
    reanalyse(folder, since, until, grace_s, Shards(lambda: workers), watch)
    return workers.tasks


def command(folder, since, until=END):
    (config := folder.with_name("config.toml")).write_text(f"[correlator]\nstartup_grace_s = {GRACE_S}")
    since, until = (datetime.fromtimestamp(each, UTC).isoformat() for each in (since, until))
    return stallscope("reanalyse", "--data", folder, "--config", config, "--from", since, "--to", until)


def test_the_results_are_those_of_a_live_run_and_incidents_stay(folder, undisturbed):
    told = results(folder, TOLD)
    assert told["incidents"]
    assert results(folder)["hours"] != undisturbed["hours"]
    done = command(folder, START, START + 60)
    assert done.stdout == "Replaced the results from 2026-09-21 14:13:00 UTC to 2026-09-21 14:14:00 UTC.\n"
    assert "100% done until" in done.stderr
    assert not differences(results(folder), undisturbed)
    assert results(folder, TOLD) == told

    again = command(folder, START + 130)
    assert again.stdout == "Replaced the results from 2026-09-21 14:15:00 UTC onwards.\n"
    assert not differences(results(folder), undisturbed)


@pytest.mark.parametrize(("earlier_grace_s", "steps"), [(GRACE_S, 1), (30, 2)])
def test_it_carries_on_after_a_stop_unless_the_settings_have_changed(earlier_grace_s, steps, folder, undisturbed):
    def stop(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(folder, until=START + 120, watch=stop, grace_s=earlier_grace_s)
    assert run(folder, until=START + 120) == steps
    assert not differences(results(folder), undisturbed)


def test_without_a_usable_state_it_starts_from_the_first_row(folder, undisturbed):
    for state in (folder / "states").iterdir():
        state.write_bytes(b"damaged")
    run(folder, since=START + 130, until=START + 140)
    assert not differences(results(folder), undisturbed)


def test_beside_a_correlator_that_gets_late_rows_meanwhile(sent, tmp_path, undisturbed):
    late = sent[16]
    analyse(stored(tmp_path, [each for each in sent if each is not late]), OLD_GRACE_S, PAUSES[:1])
    with open_store(tmp_path) as store, ThreadPoolExecutor(1) as beside:
        pipeline = Pipeline(store, GRACE_S, now=lambda: END)
        running = beside.submit(run, tmp_path, until=START + 120)
        eventually(lambda: pipeline.run_live() or store.manifest.reruns)
        assert pipeline.run_background()
        pipeline.log.append([wire.encode(late)])
        assert not running.done()
        pipeline.cycle()
        assert running.result() == 0, "the correlator does the work"
        pipeline.cycle()
    assert (+pipeline.failures, manifest.read(tmp_path).reruns) == ({}, ())
    assert not differences(results(tmp_path), undisturbed)


def test_it_refuses_where_raw_rows_have_been_removed(folder):
    with open_store(folder) as store, store.change() as change:
        change.manifest.raw_from = START + 60
    assert "before 2026-09-21 14:14:00 UTC have been removed. The earliest --from is" in command(folder, START).stderr


def test_it_refuses_where_raw_rows_were_lost(folder):
    span = {"first_time": START + 40, "last_time": START + 45, "start_time": END, "end_time": END}
    with open_store(folder) as store, store.change() as change:
        records.put(change, DamagedFile, [DamagedFile(path="x.parquet", table_name="gpu", rows=5, reason="", **span)])
    assert "were lost with the damaged file x.parquet" in command(folder, START).stderr


def test_it_refuses_a_range_without_rows(folder):
    assert "They run from 2026-09-21 14:13:37 UTC" in command(folder, START - 100, START).stderr
    assert "--to must come after --from" in command(folder, END, START).stderr
