import asyncio
import json

import polars as pl
import pytest

from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.topology import TopologySettings
from stallscope_correlator.inputs.topology.watcher import Watcher
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.writer import open_store
from tests.support.commands import eventually

BEFORE = "nodes,rack,feed_a,feed_w,leaf,spine\ngpu[01-03],R1,p1,17300,l1,s1\n"
AFTER = "nodes,rack,feed_a,feed_w,leaf,spine\ngpu[01-02],R1,p1,17300,l1,s1\ngpu03,R2,,,l2,s1\n"


def racks(shown):
    return {part["part"]: part["nodes"] for part in shown["parts"] if part["kind"] == "rack"}


def stays(site):
    return [
        (each.node, each.part, each.start_time, each.end_time) for each in site.stored(Wiring) if each.kind == "rack"
    ]


def test_the_first_load_holds_from_the_beginning_and_a_later_one_from_its_time(site):
    site.topology(site.file(BEFORE, "racks.csv"))
    now = site.topology(site.file(AFTER, "racks.csv"), "--from", "2025-06-01")
    assert racks(now) == {"R1": ["gpu01", "gpu02"], "R2": ["gpu03"]}
    assert racks(site.topology("--at", "2025-05-31 23:59")) == {"R1": ["gpu01", "gpu02", "gpu03"]}

    before = manifest.read(site.data)
    site.topology(site.file(AFTER, "racks.csv"))
    too_early = site.run("topology", site.file(BEFORE, "racks.csv"), "--from", "2025-01-01")
    assert "last changed at 2025-06-01" in too_early.stderr
    assert manifest.read(site.data) == before


def test_a_file_of_another_name_adds_to_the_first_until_told_to_replace_it(site):
    with open_store(site.data) as store, store.change() as change:
        labelled = Wiring(node="k1", kind="rack", part="K", source="kubernetes:k", start_time=5)
        records.put(change, Wiring, [labelled])
    site.topology(site.file(BEFORE, "old.csv"))
    assert "--replace: 1 node gpu03" in site.run("topology", site.file(AFTER, "new.csv")).stdout
    assert racks(site.topology(site.folder / "new.csv", "--replace")) == {
        "K": ["k1"],
        "R1": ["gpu01", "gpu02"],
        "R2": ["gpu03"],
    }


def test_the_tree_shows_folded_nodes_oversubscription_and_feeds(site):
    ports = [f"SW 1 {n} 0xa 4x EDR - CA 2 1 0xb{n} ( 'ib1' - 'n{n} HCA-1' )" for n in (1, 2, 3)]
    fabric = site.file("\n".join([*ports, "SW 1 9 0xa 4x EDR - SW 3 1 0xc ( 'ib1' - '[red]top' )"]), "ib.txt")
    printed = site.run("topology", site.file(BEFORE), fabric).stdout
    wanted = ["[red]top", "ib1  3 nodes n[1-3]  3.00:1", "l1  3 nodes gpu[01-03]", "A: p1 (17.3 kW)"]
    assert [line for line in wanted if line not in printed] == []


def test_nodes_missing_from_each_side_within_the_hosts(site):
    assert site.topology(site.file(BEFORE))["missing"] == {"topology": [], "agent": None, "scheduler": None}
    with open_store(site.data) as store, store.change() as change:
        listed = [NodeState(cluster="c", node=node, state="available") for node in ("gpu01", "gpu02", "gpu04", "cpu1")]
        records.restate(change, NodeState, listed, 100)
        change.manifest.latest = {"gpu01.example.org": 200}
    config = site.file('[correlator]\nhosts = "gpu[01-09]"', "stallscope.toml")
    assert site.topology("--config", config)["missing"] == {
        "topology": ["gpu04"],
        "agent": ["gpu02", "gpu03", "gpu04"],
        "scheduler": ["gpu03"],
    }


@pytest.mark.parametrize("rolled_up", [False, True])
def test_mounts_come_from_the_agents(site, rolled_up):
    rows = {"time": [200, 200], "node": ["a", "b"], "file_system": "nas:/data", "server": "nas"}
    with open_store(site.data) as store, store.change() as change:
        change.append("mount", pl.DataFrame(rows))
        change.manifest.latest = {"a": 200, "b": 200}
    if rolled_up:
        with open_store(site.data) as store:
            roll_up(store)
    assert site.topology()["mounts"] == [{"file_system": "nas:/data", "server": "nas", "nodes": ["a", "b"]}]
    listed = site.run("sql", "SELECT node, server FROM mount_servers ORDER BY node", "--format", "json")
    assert json.loads(listed.stdout) == [{"node": node, "server": "nas"} for node in "ab"]


def test_a_watched_file_is_read_again_and_a_broken_one_changes_nothing(site, caplog):
    def watch(watcher):
        if watcher.read_changed():
            with open_store(site.data) as store, store.change() as change:
                watcher.store(change)
            watcher.stored()

    path = site.file(BEFORE, "racks.csv")
    watch(watcher := Watcher([site.folder / "*.csv"], lambda: 1000))
    assert not watcher.read_changed()
    path.write_text("nodes,rack\ngpu[01-,R1")
    watch(watcher)
    watch(Watcher([path], lambda: 1000))
    assert "line 2: host list" in caplog.text
    assert stays(site) == [(f"gpu0{n}", "R1", 0, None) for n in (1, 2, 3)]

    path.write_text(AFTER)
    watch(watcher)
    assert stays(site)[2:] == [("gpu03", "R1", 0, 1000), ("gpu03", "R2", 1000, None)]
    watch(Watcher([], lambda: 2000))
    assert [end for *_, end in stays(site)] == [2000, 2000, 1000, 2000]


async def test_a_correlator_follows_its_configured_files(site):
    path = site.file(BEFORE, "racks.csv")
    topology = TopologySettings(files=(path,), period_s=0.1)
    async with serving(CorrelatorSettings(data=site.data, listen="127.0.0.1:0", topology=topology)):
        assert len(await asyncio.to_thread(eventually, lambda: stays(site))) == 3
        path.write_text(AFTER)
        await asyncio.to_thread(eventually, lambda: len(stays(site)) == 4)


def test_netbox_feeds_reach_racks_of_one_name_at_two_sites(site):
    devices = "Name,Site,Location,Rack,Role\ng1,FRA,Hall 1,A1,GPU\ng2,AMS,Hall 2,A1,GPU\nServer 2,AMS,Hall 2,A1,Spare"
    feeds = "Name,Power panel,Rack,Type,Site\nA,PP1,A1,Primary,FRA\nA,PP1,A1,Primary,AMS"
    assert "line 4 was skipped: 'Server 2'" in site.run("topology", site.file(devices), site.file(feeds)).stderr
    assert sorted((each.node, each.part) for each in site.stored(Wiring)) == [
        ("g1", "FRA/A1"),
        ("g1", "FRA/PP1/A"),
        ("g2", "AMS/A1"),
        ("g2", "AMS/PP1/A"),
    ]


def test_a_rack_gets_no_feed_of_its_namesake_at_another_site(site):
    feeds = site.file("Name,Power panel,Rack,Site\nA,PP1,A1,FRA\nB,PP2,A1,AMS")
    assert "in rack AMS/A1, FRA/A1" in site.run("topology", site.file("Name,Rack\ng1,A1"), feeds).stderr
    assert not site.data.exists()


def test_a_range_that_is_no_host_list_is_refused(site):
    result = site.run("topology", site.file("rack;hosts\nR1;gpu01 - gpu04"))
    assert (result.exit_code, "line 2: 'gpu01 - gpu04' is not a host name" in result.stderr) == (1, True)


def test_a_total_is_no_rack_and_a_node_under_a_merged_cell_is_named(site):
    result = site.run("topology", site.file("rack;hosts;rack kW\nR1;gpu01;20\n;gpu02;\nTotal;;20"))
    assert ("Total" in result.stdout, "no rack is given for gpu02" in result.stderr) == (False, True)
