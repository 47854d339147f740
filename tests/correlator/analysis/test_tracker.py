"""When stalls begin and end, on jobs cut together from the real recordings."""

import pytest

from tests.support.scenes import between, edit, gaps, gloo, judge, only_stall, phase, spans, times, work


def near(*expected):
    return [(cause, pytest.approx(start, abs=3), pytest.approx(end, abs=3)) for cause, start, end in expected]


@pytest.mark.parametrize("job", ["resnet", "nccl", "lm"])
def test_ten_minutes_of_healthy_work_have_no_stall(job):
    found = judge(phase(job, 600))
    assert (found.stalls, found.gpu_seconds["working"]) == ([], pytest.approx(600, rel=0.03))


@pytest.mark.parametrize("lead_in_s", [0, 3])
def test_steps_of_many_seconds_are_no_stall_though_the_first_blocks_mislead(lead_in_s):
    step = phase("nccl", 4) + phase("nccl", 2, gpu=work(0.02))
    assert judge(phase("nccl", 3 + lead_in_s) + step * 20).stalls == []


def test_evidence_that_comes_late_explains_the_whole_of_a_young_stall():
    unexplained = phase("nccl", 15, gpu=work(0.4), tasks={"read_call_kib": times(0.4)}, nic=None, tcp=None)
    congested = phase("congested", 30)
    only_stall(judge(between("nccl", unexplained + congested)), "network", 40, 85)


def test_a_long_stall_does_not_become_the_baseline():
    only_stall(judge(between("resnet", phase("slow disk", 900))), "storage", 40, 940, loss=0.65)


@pytest.mark.parametrize("loss", [0.15, 0.25])
def test_a_shallow_stall_is_found_in_time(loss):
    fault = phase("nccl", 35, gpu=work(1 - loss), tcp={"retransmits": 600})
    stall = only_stall(judge(between("nccl", fault)), "network", 40, 75)
    assert stall.lost_fraction == pytest.approx(loss, abs=0.04)


def test_a_dip_of_a_few_percent_is_working_time():
    assert judge(between("nccl", phase("nccl", 60, gpu=work(0.96), tcp={"retransmits": 600}))).stalls == []


@pytest.mark.parametrize(("stopped_s", "period_s"), [(1, 4), (2, 6), (2, 10), (3, 12), (5, 15)])
def test_hiccups_are_one_stall_with_their_total_loss(stopped_s, period_s):
    stopped = phase("slow disk", stopped_s, gpu=gaps(0), cgroup={"io_pressure_ms": 1000}, tasks={"read_call_kib": 0})
    fault = (stopped + phase("resnet", period_s - stopped_s)) * 5
    found = judge(between("resnet", fault))
    only_stall(found, "storage", 40, 40 + 4 * period_s + stopped_s)
    assert found.gpu_seconds["storage"] == pytest.approx(5 * stopped_s, abs=1)


@pytest.mark.parametrize(
    ("job", "first", "second", "causes"),
    [
        ("resnet", "slow disk", "cpus taken", ("storage", "cpu")),
        ("resnet", "cpus taken", "slow disk", ("cpu", "storage")),
        ("resnet", "slow disk", "slow loaders", ("storage", "cpu")),
        ("nccl", "congested", "slow peer", ("network", "straggler")),
        ("nccl", "slow peer", "congested", ("straggler", "network")),
        ("nccl", "congested", "hung", ("network", "hang")),
        ("nccl", "slow peer", "hung", ("straggler", "hang")),
    ],
)
@pytest.mark.parametrize("pause_s", [0, 8])
def test_one_fault_after_another_is_two_stalls(job, first, second, causes, pause_s):
    found = judge(between(job, phase(first, 30) + phase(job, pause_s) + phase(second, 30)))
    assert spans(found) == near((causes[0], 40, 70), (causes[1], 70 + pause_s, 100 + pause_s))


def test_a_blip_does_not_backdate_the_fault_that_follows():
    blip = phase("resnet", 2, gpu=gaps(0.3))
    only_stall(judge(between("resnet", blip + phase("resnet", 10) + phase("slow disk", 30))), "storage", 52, 82)


def test_a_blip_that_a_trifling_loss_pads_out_is_no_stall():
    trifle = phase("nccl", 2, gpu=work(0.85))
    assert judge(between("nccl", trifle * 2 + phase("nccl", 7, gpu=work(0.6), nic=None) + trifle * 2)).stalls == []


def test_a_slow_second_beside_a_gap_does_not_count_for_the_whole_gap():
    slow, missing = phase("slow disk", 1, gpu=gaps(0)), phase("resnet", 5, gpu=None, cgroup=None, tasks=None)
    assert judge(between("resnet", missing + slow)).stalls == []
    assert judge(between("resnet", slow + missing)).stalls == []


def test_a_job_with_long_steps_is_healthy_and_its_stall_is_sized_without_bias():
    def steps(seconds, waiting_s, **tables):
        step = phase("nccl", 4, **tables) + phase("nccl", waiting_s, gpu=work(0.02), **tables)
        return (step * seconds)[:seconds]

    assert judge(steps(600, 3)).stalls == []
    [stall] = judge(steps(140, 3) + steps(140, 10, tcp={"retransmits": 3000})).stalls
    assert (stall.cause, stall.lost_fraction) == ("network", pytest.approx(0.5, abs=0.08))


def test_a_model_without_tensor_work_is_measured_by_sm_activity():
    found = judge(edit(between("resnet", phase("slow disk", 30)), gpu={"tensor_active_permille": 0}))
    assert only_stall(found, "storage", 40, 70, loss=0.65).evidence[0].endswith("by GPU activity")


def test_a_fault_that_was_there_from_the_start_ends_when_it_lifts():
    only_stall(judge(phase("slow disk", 60) + phase("resnet", 60)), "storage", 3, 60, loss=0.65)


def test_a_fault_from_the_start_also_ends_when_healthy_work_leaves_the_gpu_half_idle():
    found = judge(phase("slow disk", 60, gpu=gaps(0.55)) + gloo(1, 90))
    only_stall(found, "storage", 3, 60)


def test_start_up_is_no_stall_until_its_grace_runs_out():
    found = judge(phase("idle", 100), startup_grace_s=60)
    only_stall(found, "idle", 60, 100, loss=1)
    assert found.gpu_seconds["startup"] == pytest.approx(60, abs=5)


def test_a_new_program_in_the_same_job_gets_a_new_normal():
    nobody = phase("idle", 5, gpu_holder={"workload": None, "pid": None})
    lighter = phase("resnet", 60, gpu=gaps(0.4), tasks={"busiest_helper_ms": times(0.4)})
    found = judge(phase("resnet", 60) + nobody + phase("resnet starting", 10) + lighter)
    assert (found.stalls, found.gpu_seconds["startup"]) == ([], pytest.approx(15, abs=5))
