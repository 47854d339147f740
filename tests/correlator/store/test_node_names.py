"""Which names mean one node: in Python, in SQL, in reports and in incidents."""

import json

import pytest
from msgspec.structs import replace

from stallscope_correlator.common.node_names import NodeNames
from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.risks import Risk
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts import details
from stallscope_correlator.store import database, node_names, query, records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.writer import open_store
from tests.support import imports, incidents
from tests.support.incidents import T

ALIBABA = ["cn-hangzhou.10.0.0.1", "cn-hangzhou.10.0.0.11"]


@pytest.mark.parametrize(
    ("agents", "recorded", "short"),
    [
        (["GPU01.example.com"], ["gpu01"], {"GPU01.example.com": "gpu01", "gpu01": "gpu01"}),
        (["gpu01.a.org"], ["gpu01.a"], {"gpu01.a.org": "gpu01", "gpu01.a": "gpu01"}),
        (["g.north", "g.south", "h.north"], ["g"], {"g.north": "g.north", "g": "g", "h.north": "h"}),
        (["g.north"], ["g.south"], {"g.north": "g.north", "g.south": "g.south", "g": "g.north"}),
        (["g.north.org", "g.south.org"], ["g.north"], {"G.north": "g.north.org", "g.west": "g.west"}),
        (ALIBABA, ALIBABA, {name: name for name in ALIBABA}),
        (["10.0.0.1"], ["10.0.0.2"], {"10.0.0.1": "10.0.0.1", "10.0.0.2": "10.0.0.2"}),
        (["it's.a.x"], ["it's.b.x"], {"it's.a": "it's.a.x"}),
    ],
)
def test_python_and_sql_shorten_a_name_only_where_that_is_unique(tmp_path, agents, recorded, short):
    with open_store(tmp_path) as store, store.change() as change:
        change.manifest.latest = dict.fromkeys(agents, T)
        records.put(change, Wiring, [Wiring(node=node, kind="rack", part="r", start_time=T) for node in recorded])
    current = Snapshot.of(tmp_path)
    as_last_released = Snapshot(tmp_path, replace(current.manifest, dotted_nodes=None))
    for snapshot in current, as_last_released:
        assert {name: node_names.known(snapshot).short(name) for name in short} == short
        with database.connect() as connection:
            query.define(connection, snapshot, asked := "SELECT [short_name(name) FOR name IN $1]")
            assert connection.execute(asked, [list(short)]).fetchone() == (list(short.values()),)


def test_a_short_name_follows_an_agent_to_its_new_domain(tmp_path):
    with open_store(tmp_path) as store, store.change() as change:
        change.manifest.latest = {"g.old": T - 2 * 86_400, "g.new": T}
    assert node_names.known(Snapshot.of(tmp_path)).match(["g"], ["g.old", "g.new"]) == [("g", "g.new")]


def test_nodes_are_matched_to_agents():
    nodes, agents = ["a", "b", "c.north", "c.south", "d"], ["A.org", "b.north", "b.south", "c", "d", "d.org"]
    assert NodeNames(nodes, agents).match(nodes, agents) == [("a", "A.org"), ("d", "d"), ("d", "d.org")]


def test_nodes_of_separate_imports_are_reported_apart(tmp_path):
    site = imports.Site(tmp_path)
    for job, node, gpus in (1, "gpu01.north", 8), (2, "gpu01.south", 4):
        row = f"{job}|COMPLETED|2025-03-01T00:00:00|2025-03-01T01:00:00|{node}|gres/gpu={gpus}"
        site.load(f"JobID|State|Start|End|NodeList|AllocTRES\n{row}\n", "--timezone", "UTC")
    rows = json.loads(site.run("report", "capacity", "--by", "node", "--format", "json").stdout)
    assert {row["node"]: row["allocated_gpu_hours"] for row in rows} == {"gpu01.north": 8, "gpu01.south": 4}


def test_a_lost_gpu_pages_and_names_its_own_node_although_a_node_of_like_name_is_drained(tmp_path):
    lost = Risk(
        kind="gpu_lost",
        part_kind="gpu",
        part="G",
        node="n1.north",
        severity="critical",
        owner="hardware",
        summary="lost",
        evidence=[],
        start_time=T,
    )
    with open_store(tmp_path) as store:
        site = incidents.Site(store)
        site.put(
            ClusterState(cluster="c", scheduler="kubernetes", status="ok"),
            NodeState(cluster="c", node="n1.north", state="available", start_time=T - 99),
            NodeState(cluster="c", node="n1.south", state="drained", start_time=T - 9),
            lost,
        )
        assert site.step(5, ["n1.north", "n1.south"]) == [("firing", "hardware")]
        assert [each.node for each in site.notifications] == ["n1.north"]
        advice = details.load(store.snapshot(), site.incidents[0].id, CorrelatorSettings()).advice
        assert advice.command == "kubectl cordon n1.north"
