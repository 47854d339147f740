"""The step that a dashboard's charts share."""

import polars as pl
import pytest

from stallscope_correlator.common.records.imports import ImportedGpu
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.records import put
from stallscope_correlator.store.writer import open_store

HOUR, DAY, NOW = 3600, 86_400, 1_790_000_040
FOLLOWED, IMPORTED = NOW - 2 * DAY, NOW - 4 * DAY


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    """The last ten minutes before each of the three times are from an agent, from Prometheus, and from an import."""
    gpu = {"node": "gpu01", "gpu": "GPU-1"}
    with open_store(folder := tmp_path_factory.mktemp("sampled")) as store:
        with store.change() as change:
            change.append("gpu", pl.DataFrame({"time": range(NOW - 600, NOW)} | gpu))
            change.append(
                "gpu", pl.DataFrame({"time": range(FOLLOWED - 600, FOLLOWED, 30), "interval_ms": 30_020} | gpu)
            )
            put(change, ImportedGpu, [ImportedGpu(**gpu, start_time=IMPORTED - 600, end_time=IMPORTED)])
        while roll_up(store):
            pass
    with open_views(folder) as views:
        yield views


@pytest.mark.parametrize(
    ("until", "range_s", "nodes", "step"),
    [
        (NOW, 600, 1, "1s"),
        (NOW, HOUR, 8, "5s"),
        (NOW, HOUR, 1024, "60s"),
        (NOW, DAY, 8, "120s"),
        (NOW, DAY, 1024, "3600s"),
        (NOW, 999 * DAY, 1, "86400s"),
        (FOLLOWED, 600, 1, "30s"),
        (IMPORTED, 600, 1, "60s"),
    ],
)
def test_it_follows_the_range_the_number_of_nodes_and_the_sampling(views, until, range_s, nodes, step):
    chosen = f"FROM _chart_step(to_timestamp({until - range_s}), to_timestamp({until}), {nodes})"
    assert views.execute(chosen).fetchall() == [(step, step)]
