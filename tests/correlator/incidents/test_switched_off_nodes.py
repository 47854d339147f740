"""Nodes that power saving or an autoscaler switches off. Their scheduler stops listing them."""

import pytest

from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.risks import Risk
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.web import coverage
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support.incidents import Site, T

FIRING, RESOLVED = [("firing", "unmeasured")], [("resolved", "unmeasured")]


@pytest.fixture
def site(tmp_path):
    with open_store(tmp_path) as store:
        site = Site(store)
        site.put(ClusterState(cluster="c", scheduler="slurm", status="ok", seen_time=T + 9000))
        site.step(0)
        yield site


def listed(start, end=None, cluster="c"):
    return NodeState(
        cluster=cluster, node="n1", state="available", gpus=8, start_time=T + start, end_time=end and T + end
    )


@pytest.mark.parametrize("off", [10, -7200])
def test_one_that_is_off_pages_nobody_and_is_not_missing(site, off):
    site.put(listed(-9000, off))
    assert (site.step(200, []), site.incidents) == ([], [])
    with open_views(site.store.folder) as views:
        assert views.sql(f"FROM _expected(to_timestamp({T + 200}))").fetchall() == []
        context = PageContext(views, site.store.snapshot(), CorrelatorSettings(hosts="n1"), T + 200)
        assert coverage.load(context).silent_nodes == coverage.load(context).silent_other_hosts == []


def test_the_end_of_an_imported_list_switches_nothing_off(site):
    site.put(listed(-99, 10, "imported"))
    assert site.step(200, []) == FIRING


def test_a_node_that_is_no_longer_listed_but_reports_that_its_driver_fails_still_pages(site):
    site.put(listed(-99, 10))
    failing = {"node": "n1", "source": "nvidia", "status": "failing", "detail": "driver mismatch"}
    site.append("source_health", [failing | {"time": T + second} for second in (0, 90)])
    assert site.step(100) == FIRING


def test_an_open_incident_ends_when_the_node_is_removed(site):
    site.put(listed(-99))
    assert site.step(100, []) == FIRING
    site.put(listed(-99, 2000))
    assert [site.step(now, []) for now in (2005, 2010, 2700, 5000)] == [RESOLVED, [], [], []]
    assert [each.phase for each in site.incidents] == ["withdrawn"]


@pytest.mark.parametrize(("reporting", "sent"), [(["n1"], []), ([], FIRING)])
def test_one_that_is_switched_on_again_has_the_usual_time_to_report(site, reporting, sent):
    site.put(listed(-99, 10), listed(3600))
    assert site.step(3605, []) + site.step(3685, []) == []
    assert site.step(3690, reporting) == sent
    assert [each.start_time for each in site.incidents] == [T + 3600] * len(sent)


def test_the_incident_of_its_lost_gpu_ends_while_it_is_off_and_opens_again_with_it(site):
    about = {"kind": "gpu_lost", "part_kind": "gpu", "part": "G", "node": "n1", "summary": "lost", "evidence": []}
    site.put(listed(-99), Risk(**about, severity="critical", owner="hardware", start_time=T))
    assert site.step(5) == [("firing", "hardware")]
    site.put(listed(-99, 20))
    assert [site.step(now, []) for now in (60, 65, 700, 5000)] == [[("resolved", "hardware")], [], [], []]
    site.put(listed(6000))
    assert site.step(6005) + site.step(6010) == [("firing", "hardware")]


def test_the_time_that_it_is_off_is_not_installed(site):
    site.put(listed(0, 3600), listed(7200))
    with open_views(site.store.folder) as views:
        installed = f"SELECT sum(installed_ms) / 3.6e6 FROM capacity(to_timestamp({T}), to_timestamp({T + 9000}))"
        assert views.sql(installed).fetchall() == [(8 * 1.5,)]
