import pytest

from stallscope_correlator.store.housekeeping.result_roll_ups import roll_up_results
from stallscope_correlator.store.writer import open_store
from tests.support.history import HOUR, MIDNIGHT, add, analysed, ask

FIGURES = "SELECT job, 3600 * measured_gpu_hours, utilisation_pct, sm_active_pct, tensor_work_pct FROM job_efficiency"


def test_efficiency_is_weighted_by_gpu_time_and_outlives_the_seconds(tmp_path):
    def seconds(first, last, job="1", **values):
        same = {"job": job, "state": "working", "settled": MIDNIGHT + 120, "tensor_work": None}
        return [same | {"time": MIDNIGHT + second} | values for second in range(first, last)]

    rows = [
        *seconds(0, 30, gpus=2, utilisation=1.0, sm_active=0.5),
        *seconds(30, 60, gpus=6, utilisation=0.5, sm_active=0.25),
        *seconds(60, 120, gpus=4, utilisation=0.25, sm_active=None),
        *seconds(0, 60, "from earlier rules", gpus=None, utilisation=None, sm_active=None),
    ]
    expected = [pytest.approx(("1", 480, 43.75, 31.25, None))]
    with open_store(tmp_path) as store:
        add(store, "timeline", rows)
        assert ask(store, FIGURES) == expected
        analysed(store, MIDNIGHT + HOUR)
        roll_up_results(store)
        with store.change() as change:
            change.manifest.files = [file for file in change.manifest.files if file.table != "timeline"]
        assert ask(store, FIGURES) == expected
