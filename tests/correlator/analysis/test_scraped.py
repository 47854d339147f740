"""Simulated runs as stock exporters show them every 30 seconds: each fault beside a look-alike."""

import pytest

from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.plan import BEGAN
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support import alerts, exporters
from tests.support.simulated_exporters.scraper import Site
from tests.support.simulated_runs import put_records

JOB = alerts.SMALL_JOB | {"nodes": 2, "checkpoint_every_s": 10**6}
SAVING = JOB | {"shape": "language", "mount": 1, "checkpoint_every_s": 300, "start_s": -30}
JOBS = [JOB | {"local_data": True}, JOB, JOB, JOB, SAVING | {"checkpoint_s": 20}, SAVING | {"checkpoint_s": 150}]
FAULTS = [
    {"knob": "slow_disk", "on": "node", "strength": 100, "start_s": 270, "job": 0},
    {"knob": "cpu_rivals", "on": "node", "strength": 8, "start_s": 270, "job": 1},
    {"knob": "reclaim", "on": "node", "strength": 1.5, "start_s": 270, "job": 2},
    {"knob": "cpu_rivals", "on": "node", "strength": 8, "start_s": 270, "duration_s": 15, "job": 3},
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    plan = exporters.for_scraping(alerts.cluster(JOBS, FAULTS, 540, BEGAN))
    with open_store(folder := tmp_path_factory.mktemp("data")) as store:
        with store.change() as change:
            put_records(change, [plan])
            output.store_frames(change, [exporters.rows(plan, exporters.joined([*output.telemetry(plan)]), Site(30))])
        analyse_all(store, 600)
    with open_views(folder) as views:
        return plan, views.sql("SELECT job::INT % 1000, cause, part FROM stalls").fetchall()


@pytest.mark.parametrize(("job", "cause"), [(0, "storage"), (1, "cpu"), (2, "memory")])
def test_a_nodes_pressure_explains_a_drop_of_its_job(run, job, cause):
    plan, stalls = run
    assert [each[1:] for each in stalls if each[0] == job] == [(cause, plan.faults[job].target.name)]


def test_what_lasts_one_scrape_is_no_stall_and_a_long_checkpoint_is_no_fault(run):
    assert [each for each in run[1] if each[0] > 2] == [(5, "checkpoint", None)]
