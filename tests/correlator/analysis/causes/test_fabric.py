"""Constructed: the recorded NCCL job, with its traffic moved to an RDMA port."""

import pytest

from stallscope_collector.tables.fabric import NicFlow, RdmaPort
from tests.support.scenes import adding, edit, judge, only_stall, phase, work

CLEAN = {"transmit_wait_ticks": 3000, "congestion_notices_received": 5, "lost_packets": 0, "rate_mbit_per_s": 400_000}


def over_rdma(name, seconds, progress, paused_ms=0, pausing_ms=0, **counters):
    traffic = dict.fromkeys(("tx_kib", "rx_kib"), round(4e6 * progress)) | {"tx_packets": round(1e6 * progress)}
    port = RdmaPort(device="mlx5_2", up=1, interval_ms=1000, **traffic, **CLEAN | counters)
    flow = NicFlow(interface="eth2", interval_ms=1000, paused_by_peer_ms=paused_ms, paused_peer_ms=pausing_ms)
    return adding(phase(name, seconds), port, flow)


def slowed(name="slow peer", **signs):
    return over_rdma("nccl", 40, 1) + over_rdma(name, 30, 0.5, **signs)


@pytest.mark.parametrize(
    "sign",
    [
        {"transmit_wait_ticks": 900_000},
        {"congestion_notices_received": 20_000},
        {"lost_packets": 300},
        {"link_errors": 12},
        {"link_downs": 1},
        {"rate_mbit_per_s": 200_000},
        {"paused_ms": 400},
    ],
    ids=str,
)
def test_a_congested_or_degraded_fabric(sign):
    stall = only_stall(judge(slowed(**sign)), "network", 40, 70, loss=0.5)
    assert (stall.culprits, stall.not_measured) == (["n1"], [])


def test_the_host_that_sends_pauses_is_blamed_and_not_the_network_that_passes_them_on():
    stall = only_stall(judge(slowed(paused_ms=450), n2=slowed(pausing_ms=400)), "hardware", 40, 70)
    assert stall.culprits == ["n2"]


def test_a_clean_fabric_leaves_a_straggler_whatever_tcp_does():
    only_stall(judge(slowed("congested")), "straggler", 40, 70)


def test_infiniband_is_not_clean_while_its_transmit_wait_is_unread():
    stall = only_stall(judge(slowed(link_layer="infiniband", transmit_wait_ticks=None)), "unknown", 40, 70)
    assert "rdma_transmit_wait" in stall.not_measured


def test_collectives_over_tcp_beside_idle_ports_are_the_owners_to_fix():
    node = edit(over_rdma("slow peer", 90, 0), nic={"tx_kib": 900_000, "rx_kib": 900_000})
    [stall] = judge(node, n2=node).stalls
    assert (stall.cause, stall.chronic, stall.culprits, "RDMA" in stall.summary) == ("network", True, [], True)


def test_pauses_that_cost_no_work_are_silent():
    assert judge(over_rdma("nccl", 40, 1) + over_rdma("nccl", 30, 1, paused_ms=400)).stalls == []


def test_a_port_that_was_never_cabled_does_not_hide_the_one_that_slowed():
    def port(device, mbit):
        traffic = {"tx_kib": 20_000_000, "rx_kib": 20_000_000, "tx_packets": 5_000_000} if mbit else {}
        return RdmaPort(device=device, up=int(bool(mbit)), rate_mbit_per_s=mbit, interval_ms=1000, **traffic)

    def node(mbit):
        healthy, spare = port("mlx5_0", 400_000), port("mlx5_1", None)
        slow = adding(phase("nccl", 30, gpu=work(0.5)), port("mlx5_0", mbit), spare)
        return adding(phase("nccl", 40), healthy, spare) + slow

    stall = only_stall(judge(node(400_000), n2=node(200_000)), "network", 40, 70)
    assert (stall.part_kind, stall.part) == ("port", "n2/mlx5_0")


@pytest.mark.parametrize(("traffic", "causes"), [(0.5, ["unknown"]), (3, [])])
def test_less_computing_with_far_more_traffic_is_other_work(traffic, causes):
    unread = {"link_layer": "infiniband", "transmit_wait_ticks": None}
    scene = over_rdma("nccl", 40, 1, **unread) + over_rdma("slow peer", 30, traffic, **unread)
    assert [stall.cause for stall in judge(scene).stalls] == causes
