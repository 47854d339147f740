import pytest

from stallscope_correlator.store.writer import open_store
from tests.support.incidents import Site, T


@pytest.mark.parametrize(
    ("others", "pages"),
    [
        ([("GPU-1", 30), ("GPU-2", 30)], False),
        ([("GPU-1", 30)], True),
        ([("GPU-1", -60), ("GPU-2", -60), ("GPU-1", 30), ("GPU-2", 30)], True),
        ([("GPU-3", 30)], True),
    ],
    ids=["renamed", "one GPU moved", "both ran at once", "another machine"],
)
def test_an_old_name_is_not_silent_once_all_its_gpus_report_under_a_new_one(tmp_path, others, pages):
    with open_store(tmp_path) as store:
        site = Site(store)
        site.append("gpu_info", [{"time": T, "node": "n1", "gpu": gpu} for gpu in ("GPU-1", "GPU-2")])
        site.step(0)
        site.append("gpu_info", [{"time": T + second, "node": "new", "gpu": gpu} for gpu, second in others])
        assert site.step(100, ["new"]) == [("firing", "unmeasured")] * pages
