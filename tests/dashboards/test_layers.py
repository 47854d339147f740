"""What Node, Network, Storage and Power show of a simulated cluster with planted faults."""

import pytest

from tests.dashboards import seeded
from tests.dashboards.grafana import DASHBOARDS, View
from tests.dashboards.reading import CALM, CONGESTED, DAY, columns, highest, panel, titled
from tests.dashboards.seeded import BEGAN, ENDED

pytestmark = pytest.mark.slow


def test_a_node_shows_its_odd_gpu_and_that_the_repair_worked(shown):
    node = shown["node"]
    assert [row["GPU"] for row in titled(node, "GPUs against") if row["Above peers"] > 5 < row["Below peers"]] == [3]
    assert highest(node["GPU temperature"], CONGESTED) == "GPU 3"
    [repair] = [row for row in titled(node, "Under load") if row["Device"] == "GPU 3"]
    assert repair["°C after"] < repair["°C before"] - 10
    assert repair["Load since"] == "3 min"
    assert (seeded.HOT_NODE, "sm_clock_mhz") in columns(titled(shown["parts"], "Worse than"), "Node", "Measure")


def test_an_idle_node_proves_no_repair_and_an_unreadable_time_shows_none(connection):
    rows = panel(connection, "node", "Under load", node="gpu17", repaired="2026-09-21T16:20+02:00")
    assert {row["Load since"] for row in rows} == {"none: proves nothing"}
    assert panel(connection, "node", "Under load", node="gpu17", repaired="Tuesday") == []


def test_an_event_comes_with_what_a_vendor_asks_for_whatever_the_nodes_domain(connection):
    events = panel(connection, "node", "Events", node=f"{seeded.CRASHED_NODE.upper()}.example.org")
    [xid] = [row for row in events if row["Kind"] == "xid 48"]
    assert (xid["Serial"], xid["UUID"]) == ("0000000000173", seeded.plan().cluster.names["gpu"][173])
    assert xid["Time"].timestamp() == pytest.approx(BEGAN + 380, abs=3)


def test_network_points_at_the_congested_leaf_and_its_rail(connection, shown):
    network = shown["network"]
    assert columns(network["Jobs hit"], "Job", "At fault") == [(seeded.NETWORK_JOB, seeded.LEAF)]
    assert highest(titled(network, "Congestion"), CONGESTED) == seeded.LEAF
    assert highest(titled(network, "Fullest port"), CONGESTED) == seeded.LEAF
    assert len(titled(network, "Congestion")) == 7
    without_errors = [row for row in titled(network, "Node ports") if not row["Link errors"]]
    assert set(columns(without_errors[:4], "Leaf", "Rail")) == {(seeded.LEAF, "rail02")}
    assert highest(panel(connection, "network", "Congestion", by="rail"), CONGESTED) == "rail02"


def test_storage_points_at_the_slow_mount(shown):
    storage, slowed = shown["storage"], BEGAN + 360
    assert columns(storage["Jobs hit"], "Job", "Whose") == [
        (seeded.STORAGE_JOB, "infrastructure"),
        (seeded.CHRONIC_JOB, "chronic"),
    ]
    assert storage["Jobs hit"][0]["At fault"] == seeded.MOUNT
    assert highest(titled(storage, "Latency"), slowed) == storage["Mounts"][0]["Mount"] == seeded.MOUNT
    fed = titled(storage, "Read rate")[seeded.MOUNT]
    assert fed[slowed] < fed[CALM] / 2
    assert fed[CALM] == pytest.approx(200 * 2**20, rel=0.2)


def test_a_layers_tiles_agree_with_the_ledger_and_keep_chronic_waiting_apart(connection, shown):
    by_job = "SELECT job, sum(gpu_ms)::DOUBLE / 3.6e6 FROM ledger WHERE state = 'storage' GROUP BY job"
    hours = dict(connection.execute(by_job))
    [tiles] = titled(shown["storage"], "What it cost")
    assert list(tiles.values()) == pytest.approx(
        [1, 1, hours[seeded.STORAGE_JOB], hours[seeded.CHRONIC_JOB]], abs=0.005
    )


def test_power_shows_the_hot_rack_the_throttled_gpu_and_the_load_after_a_failure(shown):
    power = shown["power"]
    assert columns(power["Jobs hit"], "Job", "Cause", "At fault") == [(seeded.HOT_JOB, "thermal", seeded.HOT_NODE)]
    assert highest(titled(power, "Air at"), BEGAN + 360) == seeded.RACK
    assert titled(power, "Coolant loops")[0]["Sensor"] == "rack05-pdu-a/inlet"
    assert [power["Throttled GPUs"]["thermal"][at] for at in (CALM, CONGESTED)] == pytest.approx([0, 1], abs=0.2)
    for rack in titled(power, "Racks, the"):
        assert rack["Rating"] == 38_000
        assert rack["If one feed fails"] == pytest.approx(rack["Peak"] / 19_000, abs=0.01)


def test_names_with_a_quote_are_offered_and_narrow_each_dashboard_over_30_days(connection, shown):
    chosen = {"leaf": [seeded.LEAF], "mount": [seeded.MOUNT], "rack": [seeded.RACK], "team": [seeded.TEAM, "vision"]}
    for name, variable in {"network": "leaf", "storage": "mount", "power": "rack", "capacity": "team"}.items():
        assert {*chosen[variable]} <= {row["__value"] for row in shown[name][f"variable {variable}"]}
    values = chosen | {"job": seeded.UNSEEN_JOB, "node": seeded.SILENT_NODE}
    values |= dict.fromkeys(("incident", "repaired", "search", "by"), "it's")
    found = {name: View(name, ENDED - 30 * DAY + 0.123, ENDED, values).load(connection) for name in DASHBOARDS}
    assert titled(found["network"], "Congestion").series.keys() == {seeded.LEAF}
    assert titled(found["storage"], "Latency").series.keys() == {seeded.MOUNT}
    assert titled(found["power"], "Load if").series.keys() == {seeded.RACK}
    assert columns(found["capacity"]["Teams"].rows, "Team") == [("vision",), (seeded.TEAM,)]
    assert columns(found["node"]["This node"].rows, "Name", "Agent") == [(seeded.SILENT_NODE, "silent")]
    assert len(titled(found["fleet"], "Incidents").rows) == len(titled(shown["fleet"], "Incidents")) + 1
