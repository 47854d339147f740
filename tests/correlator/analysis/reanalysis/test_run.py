"""A shorter grace turns a job's first minute from start-up into an idle stall. All else must stay as it is."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from stallscope_correlator.analysis.attribution.analysis import Analysis
from stallscope_correlator.analysis.attribution.runner import update_results
from stallscope_correlator.analysis.reanalysis.run import reanalyse
from stallscope_correlator.analysis.reanalysis.swap import OFFERED

from stallscope_collector.errors import UserError
from stallscope_correlator import incidents
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.common.records.damage import DamagedFile
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.writer import open_store
from tests.support.commands import eventually
from tests.support.planning import stallscope
from tests.support.reanalysis import Counted, analyse, results
from tests.support.scenes import BEGAN, batches, phase

OLD_GRACE_S, GRACE_S = 600, 10
START = BEGAN // 60 * 60
END = BEGAN + 3200
PAUSES = START + 120, START + 240
TOLD = {table: f"FROM {table}" for table in ("incidents", "notifications")}


@pytest.fixture(scope="module")
def sent():
    """The silence is long enough for the ledger to be folded."""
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


def run(folder, since=0, until=END, workers=None, watch=lambda *_: None, grace_s=GRACE_S):
    return reanalyse(folder, since, until, grace_s, workers or Counted(), watch)


def command(folder, since, until=END):
    (config := folder.with_name("config.toml")).write_text(f"[correlator]\nstartup_grace_s = {GRACE_S}")
    since, until = (datetime.fromtimestamp(each, UTC).isoformat() for each in (since, until))
    return stallscope("reanalyse", "--data", folder, "--config", config, "--from", since, "--to", until)


def test_the_results_are_those_of_a_live_run_and_incidents_stay(folder, undisturbed):
    told = results(folder, TOLD)
    assert told["incidents"]
    assert results(folder)["hours"] != undisturbed["hours"]
    done = command(folder, START, START + 60)
    assert done.stdout == "Replaced the results from 2026-09-21 14:13:00 UTC onwards.\n"
    assert "100% done until" in done.stderr
    assert results(folder) == undisturbed
    assert results(folder, TOLD) == told
    assert not list(folder.glob("staged/*/*"))

    again = command(folder, START + 130, START + 140)
    assert again.stdout == "Replaced the results from 2026-09-21 14:15:00 UTC to 2026-09-21 14:17:00 UTC.\n"
    assert results(folder) == undisturbed


def test_it_carries_on_after_a_stop_but_not_with_pieces_made_on_other_terms(folder, undisturbed):
    def stop(standing, _):
        if standing.chain:
            raise KeyboardInterrupt

    before = manifest.read(folder)
    for grace_s in 30, GRACE_S:
        with pytest.raises(KeyboardInterrupt):
            run(folder, workers=(workers := Counted()), watch=stop, grace_s=grace_s)
        assert workers.tasks == 1
    assert manifest.read(folder) == before
    done = run(folder, until=START + 60, workers=(workers := Counted()))
    assert workers.tasks == len(done.chain) - 1
    assert results(folder) == undisturbed


def test_without_a_usable_state_it_does_everything_and_drops_wrong_guesses(folder, undisturbed):
    for state in (folder / "states").iterdir():
        state.write_bytes(b"of far older rules")
    done = run(folder, since=START + 130, until=START + 140, workers=(workers := Counted(slots=2)))
    assert (done.first, done.later_results_stand) == (START, False)
    assert workers.tasks > len(done.chain)
    assert results(folder) == undisturbed


def test_beside_a_correlator_that_gets_late_rows_meanwhile(sent, tmp_path, undisturbed):
    late = [sent[16]]
    analyse(stored(tmp_path, [each for each in sent if each not in late]), OLD_GRACE_S, PAUSES[:1])

    def deliver(standing, _):
        if standing.chain and late:
            with store.change() as change:
                store_batches(change, [late.pop()])
            update_results(store, Analysis(OLD_GRACE_S), END)

    with open_store(tmp_path) as store, ThreadPoolExecutor(1) as beside:
        pipeline = Pipeline(store, GRACE_S, now=lambda: END)
        running = beside.submit(run, tmp_path, until=START + 60, watch=deliver)
        eventually(lambda: running.done() or (tmp_path / OFFERED).exists())
        pipeline.cycle()
        running.result()
    assert (late, +pipeline.failures) == ([], {})
    assert results(tmp_path) == undisturbed


def test_it_refuses_where_raw_rows_have_been_removed(folder):
    with open_store(folder) as store, store.change() as change:
        change.manifest.raw_from = START + 60
    assert "before 2026-09-21 14:14:00 UTC have been removed. The earliest --from is" in command(folder, START).stderr


def test_it_refuses_where_raw_rows_were_lost(folder):
    span = {"first_time": START + 40, "last_time": START + 45, "start_time": END, "end_time": END}
    with open_store(folder) as store, store.change() as change:
        records.put(change, DamagedFile, [DamagedFile(path="x.parquet", table_name="gpu", rows=5, reason="", **span)])
    assert "were lost with the damaged file x.parquet" in command(folder, START).stderr


def test_it_refuses_a_range_without_rows_and_a_second_run(folder):
    assert "They run from 2026-09-21 14:13:37 UTC" in command(folder, START - 100, START).stderr
    assert "--to must come after --from" in command(folder, END, START).stderr
    with pytest.raises(UserError, match="already being reanalysed"):
        run(folder, watch=lambda *_: run(folder))
