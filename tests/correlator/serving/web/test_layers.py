import pytest

from stallscope_correlator.common.records.jobs import Grant
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.serving.web import layers
from stallscope_correlator.serving.web.layers import PlottedCulprit
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support.history import MIDNIGHT, add

NODES = [f"n{number:02}" for number in range(70)]
JOB = [("a", "1", 1)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One second of 70 nodes, whose agents give a domain. Two of them are on the feed `pdu/1` and the leaf `left`."""
    with open_store(tmp_path_factory.mktemp("data")) as store:
        second = {"time": MIDNIGHT + 1, "interval_ms": 500}
        on_each = [second | {"node": f"{node}.example.org"} for node in NODES]
        add(store, "rdma_port", [row | {"device": f"mlx5_{n}", "tx_kib": 10**6} for row in on_each for n in (0, 1)])
        add(store, "mount", [row | {"file_system": n, "operations": 4, "wait_ms": 10} for row in on_each for n in "xy"])
        add(store, "tcp", [row | {"retransmits": 3} for row in on_each])
        for workload, value in ("/job_1", 20), ("/job_2", 90):
            own = on_each[0] | {"workload": workload}
            add(store, "job_tcp", [own | {"rtt_us": value * 1000}])
            add(store, "job_endpoint", [own | {"endpoint": "10.0.0.1:9000", "waiting": value}])
            add(store, "progress", [own | {"queued": value}])
        polled = second | {"node": "poller", "target": "pdu", "kind": "breaker"}
        add(store, "circuit", [polled | {"circuit": name, "power_w": 1500} for name in "123"])
        since = {"start_time": MIDNIGHT}
        wires = [Wiring(node=node, kind="feed", part=f"pdu/{1 + (node > 'n01')}", **since) for node in NODES]
        wires += [Wiring(node=node, kind="leaf", part="left", via="mlx5_0", **since) for node in NODES[:2]]
        with store.change() as change:
            records.put(change, Wiring, wires)
            records.put(change, Grant, [Grant(cluster="a", job="1", attempt=1, node=n, gpus=8, **since) for n in NODES])
        return store.folder


def load(folder, attempts, blame):
    with open_views(folder) as views:
        return layers.load(views, Snapshot.of(folder), attempts, blame, [], (MIDNIGHT, MIDNIGHT + 1))


@pytest.mark.parametrize(
    ("attempts", "blame", "expected"),
    [
        (JOB, PlottedCulprit("port", "n05.example.org/mlx5_1", ["n05.example.org"]), {"rdma_sent": (1, 129)}),
        (JOB, PlottedCulprit("leaf", "left", NODES[:2]), {"rdma_sent": (2, 130), "tcp_retransmits": (2, 64)}),
        (JOB, PlottedCulprit("mount", "x", NODES), {"mount_latency": (64, 64), "tcp_retransmits": (None, 64)}),
        ([], PlottedCulprit("feed", "pdu/1"), {"feed_power": (1, 1), "tcp_retransmits": (2, 16)}),
    ],
)
def test_the_culprit_is_the_part_where_a_layer_has_it_and_else_its_nodes(folder, attempts, blame, expected):
    plots = {plot.name: plot for plot in load(folder, attempts, blame).plots}

    for name, devices in expected.items():
        assert tuple(side and side.devices for side in (plots[name].culprit, plots[name].peers)) == devices


def test_what_a_job_waits_for_is_plotted_without_its_neighbours(folder):
    endpoint = PlottedCulprit("endpoint", "10.0.0.1:9000", NODES[:1])
    plots = {plot.name: plot for plot in load(folder, JOB, endpoint).plots}
    sides = plots["job_round_trip"].culprit, plots["store_requests"].culprit, plots["requests_queued"].peers

    assert [(side.devices, side.high) for side in sides] == [(1, [20])] * 3
    assert "job_round_trip" not in {plot.name for plot in load(folder, [], endpoint).plots}


def test_values_are_in_their_units_and_what_is_left_out_is_said(folder):
    found = load(folder, JOB, PlottedCulprit())

    assert {plot.name: plot.peers.median for plot in found.plots} == {
        "rdma_sent": [16.38],
        "tcp_retransmits": [6],
        "mount_latency": [2.5],
        "feed_power": [1.5],
        **{name: [20] for name in ("requests_queued", "job_round_trip", "store_requests")},
    }
    assert (found.nodes_left_out, found.not_measured) == (6, ["gpu", "cpu", "temperature", "power"])
