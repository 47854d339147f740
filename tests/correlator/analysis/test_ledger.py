"""Every allocated GPU-second is booked once."""

import dataclasses

import pytest

from stallscope_collector.tables.gpu import GpuHolder
from tests.support.scenes import between, edit, judge, on_gpus, only_stall, phase, spans

POD = "/kubepods.slice/kubepods-pod0a1b2c3d_0000_4000_8000_00000000beef.slice"


def silence(seconds):
    return [[]] * seconds


def test_a_gap_of_five_seconds_takes_its_neighbours_state():
    found = judge(between("resnet", phase("slow disk", 15) + silence(5) + phase("slow disk", 15)))
    only_stall(found, "storage", 40, 75, loss=0.65)
    assert (sum(found.gpu_seconds.values()), "unmeasured" in found.gpu_seconds) == (pytest.approx(95), False)


@pytest.mark.parametrize("seconds", [6, 45, 7200])
def test_a_longer_gap_is_unmeasured_and_the_baseline_outlives_it(seconds):
    found = judge(between("resnet", phase("slow disk", 15) + silence(seconds) + phase("slow disk", 15)))
    assert spans(found) == [("storage", 40, 55), ("storage", 55 + seconds, 70 + seconds)]
    assert found.gpu_seconds["unmeasured"] == seconds
    assert sum(found.gpu_seconds.values()) == pytest.approx(90 + seconds)


def test_a_silence_after_which_the_job_is_gone_is_not_booked_to_it():
    free = phase("idle", 10, gpu_holder={"workload": None, "pid": None})
    assert sum(judge(phase("resnet", 40) + silence(100) + free).gpu_seconds.values()) == 40


def test_a_gpu_that_cannot_be_read_is_unmeasured_while_the_others_are_judged():
    scene = between("resnet", phase("slow disk", 30))
    found = judge(on_gpus(scene, edit(scene, gpu=None)))
    stall = only_stall(found, "storage", 40, 70, loss=0.65)
    assert found.gpu_seconds["unmeasured"] == 90
    assert found.gpu_seconds["storage"] == pytest.approx(stall.lost_gpu_seconds, abs=0.05)


def test_a_shared_gpu_is_counted_once_and_gives_no_verdict():
    def with_second_job(rows):
        return rows + [dataclasses.replace(row, pid=9, workload=POD) for row in rows if isinstance(row, GpuHolder)]

    found = judge(list(map(with_second_job, between("resnet", phase("slow disk", 30)))))
    assert (found.stalls, found.gpu_seconds) == ([], {"unmeasured": 90})


def test_a_card_under_mig_gives_no_verdict():
    found = judge(edit(between("resnet", phase("slow disk", 30)), gpu={"mig_enabled": 1}))
    assert (found.stalls, found.gpu_seconds) == ([], {"unmeasured": 90})


def test_seconds_that_arrive_twice_are_booked_once():
    scene = between("resnet", phase("slow disk", 30))
    assert judge([rows * 2 for rows in scene]).gpu_seconds == judge(scene).gpu_seconds


def test_a_job_on_two_nodes_has_one_stall_that_names_the_node_with_the_evidence():
    waiting = phase("slow disk", 30, gpu={"graphics_active_permille": 1000}, cgroup=None, tasks=None)
    found = judge(between("resnet", waiting), n2=between("resnet", phase("slow disk", 30)))
    stall = only_stall(found, "storage", 40, 70, loss=0.65)
    assert (stall.culprits, stall.lost_gpu_seconds) == (["n2"], pytest.approx(39, abs=2))
    assert sum(found.gpu_seconds.values()) == pytest.approx(180)


@pytest.mark.parametrize(
    ("workload", "job"),
    [
        ("/slurm_n1/uid_1000/job_123", "123"),
        ("/system.slice/slurmstepd.scope/s0123456789ABC", "s0123456789ABC"),
        (POD, "pod-0a1b2c3d-0000-4000-8000-00000000beef"),
        (f"{POD}:cri-containerd:{'ab' * 32}", "pod-0a1b2c3d-0000-4000-8000-00000000beef"),
        (f"/system.slice/docker-{'0123456789abcdef' * 4}.scope", "container-0123456789ab"),
        ("pid:42", "n1:42"),
    ],
)
def test_a_job_is_named_after_its_workload(workload, job):
    scene = edit(between("lm", phase("idle", 15)), gpu_holder={"workload": workload})
    assert [stall.job for stall in judge(scene).stalls] == [job]
