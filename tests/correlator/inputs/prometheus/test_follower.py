"""The follower and the pipeline on a virtual clock, against simulated exporters."""

import numpy as np
import polars as pl
import pytest

from stallscope_collector.errors import UserError
from stallscope_correlator.app.pipeline import Pipeline, catch_up
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.live import IncidentTracker
from stallscope_correlator.inputs.prometheus.follower import LONGEST_STEP_S, PrometheusFollower
from stallscope_correlator.inputs.prometheus.reader import Reader
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.plan import BEGAN
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support import alerts, exporters
from tests.support.simulated_exporters import scraped
from tests.support.simulated_exporters.scraper import Site

DURATION_S, DELAY_S = 600, 10
PLAN = exporters.for_scraping(alerts.cluster([alerts.SMALL_JOB | {"nodes": 2}], [], DURATION_S, BEGAN))
NODE = PLAN.cluster.names["node"][0]


@pytest.fixture(scope="module")
def truth():
    return exporters.joined(list(output.telemetry(PLAN)))


@pytest.fixture(scope="module")
def families(truth):
    return [each for each in scraped(PLAN, truth, Site(30)) if "DCGM" in each.name or "memory" in each.name]


class Correlator:
    def __init__(self, store, families, now_s):
        self.store, self.server, self.now = store, exporters.InMemory(families), BEGAN + now_s
        self._pipeline = Pipeline(store, 600, lambda: self.now)
        self._follower = PrometheusFollower(DELAY_S, store.snapshot(), self.now)
        self._tracker = IncidentTracker(store.snapshot(), AlertSettings(), self.now)

    def run(self, now_s, answers=True):
        self.now, reader = BEGAN + now_s + DELAY_S, Reader(self.server, longest_step_s=LONGEST_STEP_S)
        while answers and (progress := self._follower.read(reader, self.store.snapshot(), self.now)):
            with self.store.change() as change:
                self._follower.store(change, progress, self._pipeline.analyse_rows)
        self._pipeline.run_live()
        with self.store.change() as change:
            self._tracker.advance(change, self.now)
        self._tracker.published()
        assert not self._pipeline.failures.total()

    def take_from_agent(self, truth, seconds, name):
        own = pl.col("node") == NODE, (pl.col("time") - BEGAN).is_between(seconds.start + 1, seconds.stop)
        frames = {table: truth[table].filter(own).with_columns(node=pl.lit(name)) for table in ("gpu", "gpu_holder")}
        with self.store.change() as change:
            output.store_frames(change, [frames])
        self._pipeline = Pipeline(self.store, 600, lambda: self.now)  # It was not told of these rows.


def rows(folder, query):
    with open_views(folder) as views:
        return views.sql(query).fetchall()


RESULTS = "SELECT time, job, node, state, gpu_ms FROM ledger ORDER BY ALL"
RAW = "SELECT time, gpu, power_w, interval_ms FROM gpu ORDER BY ALL"


def test_an_outage_is_one_incident_and_with_a_restart_loses_nothing(tmp_path, families):
    for folder in (tmp_path / "steady", tmp_path / "broken"):
        alerts.store_records(folder, PLAN)
    with open_store(tmp_path / "steady") as store:
        Correlator(store, families, DURATION_S).run(DURATION_S)
    with open_store(tmp_path / "broken") as store:
        (first := Correlator(store, families, 120)).run(120)
        first.run(150)
        first.run(300, answers=False)
        [(nodes, evidence)] = rows(store.folder, "SELECT len(nodes), evidence::VARCHAR FROM incidents")
        assert (nodes, "Prometheus" in evidence) == (PLAN.cluster.nodes, True)
        first.run(330)
        Correlator(store, families, DURATION_S).run(DURATION_S)
    for query in (RAW, RESULTS):
        assert rows(tmp_path / "broken", query) == rows(tmp_path / "steady", query)
    assert rows(tmp_path / "broken", "SELECT phase FROM incidents") == [("recovered",)]


def test_samples_that_reach_the_server_late_are_waited_for_and_a_real_gap_is_passed(tmp_path, families):
    def without(first_s, last_s):
        hidden = (((each.time - BEGAN) > first_s) & ((each.time - BEGAN) <= last_s) for each in families)
        return [
            each._replace(value=np.where(gone, np.nan, each.value)) for each, gone in zip(families, hidden, strict=True)
        ]

    with open_store(tmp_path) as store:
        (correlator := Correlator(store, without(120, DURATION_S), 240)).run(240)
        assert store.manifest.scraping.until == BEGAN + 120
        with pytest.raises(UserError, match="no recent series"):
            correlator.run(590)
        correlator.server.families = without(240, 480)
        correlator.run(DURATION_S)
    times = {second - BEGAN for (second,) in rows(tmp_path, "SELECT epoch(time) FROM gpu")}
    assert times >= {150, 180, 210, 240, 510, 600}
    assert not times & set(range(300, 481))


@pytest.mark.parametrize("name", [NODE, f"{NODE}.example.org"])
def test_an_agent_takes_over_its_node_in_the_middle_of_a_job(tmp_path, truth, families, name):
    alerts.store_records(tmp_path, PLAN)
    with open_store(tmp_path) as store:
        (correlator := Correlator(store, families, 210)).run(210)
        correlator.take_from_agent(truth, range(245, 300), name)
        correlator.run(270)
        correlator.take_from_agent(truth, range(300, 480), name)
        correlator.run(480)
        assert [node for node in store.manifest.latest if node.startswith(NODE)] == [name]
    of_the_node = f"node LIKE '{NODE}%' AND epoch(time) - {BEGAN} BETWEEN 120"
    scraped_until = f"SELECT max(epoch(time)) - {BEGAN} FROM gpu WHERE {of_the_node} AND 480 AND interval_ms > 0"
    assert rows(tmp_path, scraped_until) == [(240,)]
    measured = f"SELECT sum(gpu_ms) / 8000 FROM ledger WHERE {of_the_node} AND 419 AND state <> 'unmeasured'"
    assert rows(tmp_path, measured) == [(pytest.approx(297.5, abs=2.5),)]
    assert rows(tmp_path, "SELECT count(*) FROM incidents") == [(0,)]


def test_rows_that_an_agent_delivers_for_scraped_minutes_count_once(tmp_path, truth, families):
    alerts.store_records(tmp_path, PLAN)
    minutes = f"node = '{NODE}' AND epoch(time) - {BEGAN} BETWEEN 120 AND 299"
    covered = (
        f"SELECT DISTINCT covered_ms FROM gpu_minutes WHERE {minutes}",
        f"SELECT sum(covered_ms) FROM gpu_hours WHERE node = '{NODE}'",
        f"SELECT sum(gpu_ms) FROM ledger WHERE {minutes}",
    )
    with open_store(tmp_path) as store:
        (correlator := Correlator(store, families, 480)).run(480)
        roll_up(store)
        before = [rows(tmp_path, query) for query in covered]
        correlator.take_from_agent(truth, range(120, 300), NODE)
        catch_up(store, 600)
        roll_up(store)
    assert before[0] == [(60_000,)]
    assert [rows(tmp_path, query) for query in covered] == before
