"""The reports that read telemetry: power, storage and fabric."""

import pytest

from stallscope_correlator.common.records.wiring import SharedPart, Wiring
from tests.support.planning import at, minutes, pick, report, words, write

GB, GBIT = 60e9 / 1024, 60e9 / 8192
"""The KiB in a minute at one of these a second."""


def wired(kind, part, *nodes, via=None, start=0, end=None):
    return [Wiring(node=node, kind=kind, part=part, via=via, start_time=at(start), end_time=at(end)) for node in nodes]


def server(name, start, end, watts):
    return minutes(start, end, node="manager", target=f"{name}-bmc", host=f"{name}.site", power_w=watts)


def test_power_says_what_was_metered_and_leaves_room_for_a_failed_feed(tmp_path):
    write(
        tmp_path,
        *wired("rack", "fed", "a1", "a2"),
        *wired("feed", "pdu-a", "a1", "a2", via="A"),
        *wired("feed", "pdu-b/1", "a1", "a2", via="B"),
        *wired("rack", "in turns", "b1", "b2", start=48),
        *wired("rack", "partly", "c1", "c2"),
        *wired("rack", "before its move", "d1", end=0.5),
        *wired("rack", "dark", "d1", start=0.5),
        SharedPart(kind="feed", part="pdu-a", rated_w=20_000, start_time=0),
        *(SharedPart(kind="rack", part=rack, rated_w=20_000, start_time=0) for rack in ("in turns", "partly", "dark")),
        circuit=[
            *minutes(0, 1, target="pdu-a", kind="feed", circuit="1", power_w=9000),
            *minutes(0, 1, target="pdu-a", kind="phase", circuit="L1", power_w=3000),
            *minutes(0, 0.5, target="pdu-b", kind="feed", circuit="1", power_w=9000, rated_w=17_000),
        ],
        node_power=[
            *server("a1", 0, 0.5, 8000),
            *server("b1", 0, 0.5, 6000),
            *server("b1", 0.5, 1, 1000),
            *server("b2", 0, 0.5, 1000),
            *server("b2", 0.5, 1, 7000),
            *server("c1", 0, 1, 9000),
            *server("c2", 0, 1, None),
            *server("d1", 0, 1, None),
        ],
        gpu_counters=minutes(0, 0.5, node="a1", gpu="g", interval_ms=60_000, power_brake_ms=60_000),
    )
    rows = report("power", tmp_path)
    assert pick(rows, "rack", "nodes", "nodes_metered", "basis", "peak_kw", "coverage_pct") == [
        ("fed", 2, 2, "metered by feeds", 18, 50),
        ("partly", 2, 1, "estimated", 18, 100),
        ("in turns", 2, 2, "metered by BMCs", 8, 100),
        ("dark", 1, 0, None, None, 0),
    ]
    headroom = (f"{state}_headroom_kw" for state in ("normal", "peak", "feed_failed"))
    assert pick(rows, *headroom, "more_nodes", "braked_gpu_hours") == [
        (19, 19, -1, -1, 0.5),
        (2, 2, None, 0, None),
        (12.5, 12, None, 3, None),
        (None, None, None, None, None),
    ]
    said = words("power", tmp_path)
    assert "power for 3 more nodes" in said
    assert "5 of 7 nodes were metered" in said


def test_a_file_system_carries_what_its_clients_move_at_once(tmp_path):
    def client(node, start, end, gb_per_s):
        mount = {"file_system": "nas:/data", "mount_point": "/data", "interval_ms": 60_000}
        return minutes(start, end, node=node, **mount, read_kib=round(gb_per_s * GB), written_kib=round(GB))

    write(tmp_path, mount=[*client("n1", 0, 1, 1), *client("n2", 0.5, 0.51, 5)])
    assert "at 40.0% of its 5 GB/s sustained and 160% at the peak" in words(
        "storage", tmp_path, "--mount-rating", "nas:/data=5"
    )
    [row] = report("storage", tmp_path, "--mount-rating", "/data=10")
    assert pick([row], "sustained_gb_per_s", "peak_gb_per_s", "peak_pct", "nodes") == [pytest.approx((2, 8, 80, 2))]


def test_a_leaf_carries_its_own_rail_and_its_uplinks(tmp_path):
    def port(sent, received, **name):
        return minutes(0, 0.1, **name, interval_ms=60_000, tx_kib=round(sent * GBIT), rx_kib=round(received * GBIT))

    write(
        tmp_path,
        *wired("leaf", "leaf1", "n1", "n2", via="mlx5_0"),
        SharedPart(kind="leaf", part="leaf1", downlink_gbit=800, uplink_gbit=200, uplink_ports=["33"], start_time=0),
        rdma_port=[
            *port(100, 10, node="n1", device="mlx5_0", port=1),
            *port(60, 20, node="n2", device="mlx5_0", port=1),
            *port(400, 400, node="n2", device="mlx5_1", port=1),
        ],
        switch_port=[*port(10, 150, switch="leaf1", port="33"), *port(99, 99, switch="leaf1", port="1")],
    )
    assert pick(report("fabric", tmp_path), "side", "peak_gbit_per_s", "sustained_pct", "links") == [
        ("uplinks", pytest.approx(150), pytest.approx(75), 1),
        ("downlinks", pytest.approx(160), pytest.approx(20), 2),
    ]
