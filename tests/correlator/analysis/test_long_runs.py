"""Waiting that is chronic or creeps, and jobs that have phases. All are cut together from the real recordings."""

import pytest

from tests.support.scenes import gaps, judge, phase, spans, times

GENERATING = {"sm_active_permille": 450, "tensor_active_permille": 40, "dram_active_permille": 500}
FAULTS = [
    ("resnet", "slow disk", "storage", 0.65),
    ("resnet", "cpus taken", "cpu", 0.75),
    ("nccl", "congested", "network", 0.65),
]


def mixed(job, fault, shares):
    """So large a share of each five seconds has the fault."""
    healthy, faulty = phase(job, 5 * len(shares)), phase(fault, 5 * len(shares))
    return [(faulty if second % 5 < 5 * shares[second // 5] else healthy)[second] for second in range(len(healthy))]


def share(found, state):
    return found.gpu_seconds.get(state, 0) / sum(found.gpu_seconds.values())


@pytest.mark.parametrize(("job", "fault", "cause", "loss"), FAULTS)
def test_waiting_that_was_always_there_is_one_chronic_stall(job, fault, cause, loss):
    found = judge(mixed(job, fault, [0.4] * 60))
    assert [(stall.cause, stall.chronic, stall.culprits) for stall in found.stalls] == [(cause, True, [])]
    assert share(found, cause) == pytest.approx(0.4 * loss, abs=0.05)


@pytest.mark.parametrize(("job", "fault", "cause", "loss"), FAULTS)
def test_waiting_that_creeps_in_does_not_become_normal(job, fault, cause, loss):
    found = judge(mixed(job, fault, [step / 5 for step in range(5) for _ in range(40)]))
    assert {(stall.cause, stall.chronic) for stall in found.stalls} == {(cause, False)}
    assert share(found, cause) == pytest.approx(0.4 * loss, abs=0.05)


def test_a_job_that_computes_a_fifth_of_the_time_is_underused():
    found = judge(phase("lm", 300, gpu=gaps(0.2)))
    assert (found.stalls, share(found, "underused")) == ([], pytest.approx(0.75, abs=0.05))


def generating(seconds, speed=1, **tables):
    return phase("nccl", seconds, gpu={name: round(level * speed) for name, level in GENERATING.items()}, **tables)


@pytest.mark.parametrize("first", [0, 60])
def test_neither_a_phase_nor_its_first_appearance_is_a_stall(first):
    assert judge(((phase("nccl", 60) + generating(90)) * 3)[first:]).stalls == []


def test_a_fault_is_found_in_either_phase():
    one_round = phase("nccl", 60) + generating(90)
    congested = phase("congested", 60) + generating(90, 0.5, tcp={"retransmits": 2000}, nic={"tx_kib": times(0.5)})
    found = judge(one_round * 2 + congested + one_round)
    assert spans(found) == [("network", pytest.approx(300, abs=3), pytest.approx(450, abs=3))]
    assert found.gpu_seconds["network"] == pytest.approx(60 * 0.65 + 90 * 0.5, rel=0.15)
