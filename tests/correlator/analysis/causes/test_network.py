import pytest

from tests.support.scenes import between, edit, gloo, judge, only_stall, phase


def test_congestion_under_a_collective_that_waits_on_the_cpu():
    only_stall(judge(gloo(1, 40) + gloo(0.4, 30, tcp={"retransmits": 1500}) + gloo(1, 20)), "network", 40, 70, loss=0.6)


def test_congestion_from_the_start():
    only_stall(judge(phase("congested", 60)), "network", 3, 60, loss=0.65)


@pytest.mark.parametrize(
    "sign",
    [
        {"tcp": {"out_of_order": 400}},
        {"tcp": {"timeouts": 3}},
        {"nic": {"errors": 80}},
        {"nic": {"speed_mbit_per_s": 300}},
    ],
    ids=str,
)
def test_a_bad_link_without_retransmits(sign):
    only_stall(judge(between("nccl", phase("slow peer", 30, **sign))), "network", 40, 70)


def test_retransmits_that_cost_no_work_are_silent():
    assert judge(between("nccl", phase("nccl", 30, tcp={"retransmits": 2000}))).stalls == []


def test_a_link_that_always_loses_some_is_not_blamed_for_a_slow_peer():
    scene = edit(phase("nccl", 40), tcp={"retransmits": 500}) + phase("slow peer", 30, tcp={"retransmits": 260})
    only_stall(judge(scene), "straggler", 40, 70)


def test_a_neighbours_congestion_is_not_blamed_by_a_job_that_sends_nothing():
    neighbour = {"tcp": {"retransmits": 3000, "segments_out": 30_000}, "nic": {"tx_kib": 40_000}}
    only_stall(judge(between("lm", phase("idle", 30, **neighbour))), "idle", 40, 70)
