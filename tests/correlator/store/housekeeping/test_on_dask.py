"""With a real scheduler and two worker processes, over mutual TLS. The last tests break the cluster."""

import shutil

import msgspec
import pytest

from stallscope_collector.errors import UserError
from stallscope_correlator.analysis.driver.requests import reanalyse
from stallscope_correlator.analysis.driver.shards import Shards
from stallscope_correlator.common.records.wiring import SharedPart, Wiring
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.records import records as records_of
from stallscope_correlator.store import records
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.housekeeping.task_scheduler import TaskScheduler, TaskTimings
from stallscope_correlator.store.housekeeping.workers import open_workers
from stallscope_correlator.store.writer import open_store
from tests.support import planning, scenario
from tests.support.commands import eventually
from tests.support.dask import certificates, real_dask
from tests.support.history import MIDNIGHT, add, ask
from tests.support.reanalysis import analyse, results

pytestmark = pytest.mark.slow
MINUTES = "SELECT samples, power_w FROM gpu_minutes ORDER BY time"


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with real_dask(tmp_path_factory.mktemp("dask"), tls=True) as dask:
        yield dask


def measure(store, minute):
    for second in range(minute * 60 + 5, minute * 60 + 65, 5):
        add(store, "gpu", [{"time": MIDNIGHT + second, "node": "a", "gpu": "GPU-1", "power_w": 100 + minute}])


def test_a_certificate_of_another_authority_is_refused(dask, tmp_path):
    foreign = msgspec.structs.replace(dask.settings, **certificates(tmp_path))
    with pytest.raises(UserError, match="certificate verify failed"), open_workers(foreign):
        pass


def test_a_long_report_is_answered_by_the_workers(dask, tmp_path, caplog):
    held = planning.job("1", 0, 240)
    planning.write(folder := tmp_path / "data", *held, ledger=planning.booked(held, 0, 2, "working"))
    (config := tmp_path / "config.toml").write_text(dask.toml)
    assert planning.report("usage", folder, "--config", config) == planning.report("usage", folder)
    assert "without Dask" not in caplog.text

    config.write_text(dask.toml.replace("key.pem", "missing.pem"))
    assert planning.report("usage", folder, "--config", config)[0]["allocated_gpu_hours"] == 8 * 240
    assert "working without Dask" in caplog.text
    assert "missing.pem" in caplog.text


def test_upkeep_goes_to_the_workers_and_comes_back_when_they_hang(dask, tmp_path, caplog):
    def cycle():
        upkeep.compact()
        return upkeep.patches["published"]

    with open_store(tmp_path) as store:
        upkeep = TaskScheduler(store)
        with upkeep.using_dask(dask.settings, TaskTimings(poll_s=0.05)):
            eventually(lambda: upkeep.uses_dask)
            measure(store, 0)
            upkeep.roll_up()
            eventually(cycle)
        assert ask(store, MINUTES) == [(12, 100)]
        assert [(file.rows, file.stage) for file in store.snapshot().files("gpu")] == [(12, "rolled_up")]

        upkeep = TaskScheduler(store)
        with dask.frozen("worker1", "worker2"), upkeep.using_dask(dask.settings, TaskTimings(poll_s=0.05, task_s=0.5)):
            eventually(lambda: upkeep.uses_dask)
            measure(store, 1)
            upkeep.roll_up()
            eventually(lambda: "took over 0.5 s" in caplog.text)
            upkeep.roll_up()
            assert not cycle()
        assert not roll_up(store)
        assert ask(store, MINUTES) == [(12, 100), (12, 101)]


def test_a_topology_that_came_late_names_the_switch_though_a_worker_dies(dask, tmp_path):
    plan = scenario.draw(scenario.load_set("development")["congested-leaf"], seed=1, most_nodes=8)
    known, late = tmp_path / "known", tmp_path / "late"

    def tell(folder, *kinds):
        with open_store(folder) as store, store.change() as change:
            for kind in kinds:
                records.put(change, kind, [each for each in records_of(plan, plan.duration_s) if type(each) is kind])

    tell(known, *{type(each) for each in records_of(plan, plan.duration_s)} - {Wiring, SharedPart})
    with open_store(known) as store, store.change() as change:
        output.store_frames(change, [*output.telemetry(plan)])
    analyse(shutil.copytree(known, late), pauses=[plan.began + 180])
    for folder in known, late:
        tell(folder, Wiring, SharedPart)
    analyse(known)
    blamed = {"parts": "SELECT part_kind FROM stalls WHERE cause = 'network'"}
    assert results(late, blamed) != results(known, blamed) == {"parts": [("leaf",)]}

    with open_workers(dask.settings) as workers:
        shards = Shards(lambda: doomed, live_from_nodes=0)
        doomed = dask.killing_with_a_task("worker1", workers)
        reanalyse(late, plan.began, plan.began + plan.duration_s, 600, shards)
    assert "worker1" not in dask.processes
    assert shards.steps
    assert results(late) == results(known)


def test_a_scheduler_that_dies_is_noticed(dask, tmp_path, caplog):
    with (
        open_store(tmp_path) as store,
        (upkeep := TaskScheduler(store)).using_dask(dask.settings, TaskTimings(poll_s=0.05)),
    ):
        eventually(lambda: upkeep.uses_dask)
        dask.kill("scheduler")
        eventually(lambda: not upkeep.uses_dask)
        measure(store, 0)
        upkeep.roll_up()
        assert ask(store, MINUTES) == [(12, 100)]
