"""The fleet of the ingest benchmark."""

import numpy as np

from stallscope_correlator.simulation.records import job_records
from tests.benchmarks._ingest import fleet


def test_half_of_the_gpus_turn_over_and_a_fault_is_always_under_way():
    plan = fleet.busy(24, 3600)
    assert np.mean(plan.placement.gpu["lifetime_s"] <= 900) == 0.5
    assert sum(fault.level(np.arange(61, 3600)) for fault in plan.faults).min() > 0


def test_a_schedulers_reports_add_up_to_its_final_records():
    def latest(records):
        return {(each.table, each.job, getattr(each, "node", None)): each.end_time for each in records}

    plan = fleet.busy(8, 1800)
    news = [each for until_s in range(30, 1801, 30) for each in job_records(plan, until_s, until_s - 30)]
    assert latest([*job_records(plan, 0), *news]) == latest(job_records(plan, 1800))
    assert len(news) <= 2 * len(latest(news))
