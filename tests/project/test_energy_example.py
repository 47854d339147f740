import polars as pl
import pytest

from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.project.manual import blocks

NOW = 1_790_000_040


@pytest.mark.parametrize(
    "agents",
    [
        [("a", 0, 600)],
        [("a", 0, 600), ("b", 0, 600)],
        [("a", 0, 600), ("a", 0, 600)],
        [("a", 0, 300), ("b", 300, 600)],
    ],
    ids=["one agent", "two names", "one name twice", "renamed"],
)
def test_the_manuals_energy_query_counts_each_gpu_once(agents, tmp_path):
    """Ten minutes at 600 W are 0.1 kWh."""
    with open_store(tmp_path) as store:
        with store.change() as change:
            for node, first, last in agents:
                times = range(NOW - 3600 + first + 1, NOW - 3600 + last + 1)
                change.append("gpu", pl.DataFrame({"time": times, "node": node, "gpu": "GPU-1", "power_w": 600}))
        roll_up(store)
    [query] = [block for block in blocks("docs/sql.md", "sql") if "kwh" in block]
    with open_views(tmp_path) as views:
        found = views.sql(f"SELECT sum(kwh) FROM ({query.replace('now()', f'to_timestamp({NOW})')})").fetchall()
    assert found == [(pytest.approx(0.1),)]
