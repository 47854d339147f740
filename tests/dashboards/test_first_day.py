"""The dashboards over an empty data directory, and over one that holds only a replay."""

from datetime import UTC, datetime

import pytest

from stallscope_correlator.app.replay import EXAMPLE, replay
from stallscope_correlator.store.writer import open_store
from tests.dashboards import seeded
from tests.dashboards.grafana import DASHBOARDS, View, panels
from tests.dashboards.seeded import BEGAN, ENDED

pytestmark = pytest.mark.slow


def test_day_one_says_why_it_is_empty_and_a_replay_needs_no_scheduler_topology_or_roll_up(tmp_path):
    with open_store(tmp_path):
        pass
    with seeded.connected(tmp_path) as connection:
        for name in DASHBOARDS:
            found = View(name, BEGAN, ENDED).load(connection)
            assert found[""].rows[0]["Data"].startswith("No agent has reported yet")
            tiles = [panel["title"] for panel in panels(DASHBOARDS[name]) if panel["type"] == "stat" and panel["title"]]
            assert {cell for title in tiles for row in found[title].rows for cell in row.values()} <= {None}

        replay([EXAMPLE], tmp_path, startup_grace_s=600)
        [(since, until)] = connection.execute("SELECT epoch(min(time)), epoch(max(time)) FROM gpu").fetchall()
        expected = "SELECT reporting FROM _expected(to_timestamp({}))"
        assert [connection.execute(expected.format(at)).fetchone() for at in (since - 600, until)] == [
            (False,),
            (True,),
        ]
        job = View("job", since, until, {"job": "4104"}).load(connection)
        assert job[""].rows[0]["Data"] == f"The newest data is from {datetime.fromtimestamp(until, UTC):%F %T} UTC."
        assert "to network" in job["Verdict"].rows[0]["Text to paste back"]
        assert job["GPU work"].series["Mean"]
