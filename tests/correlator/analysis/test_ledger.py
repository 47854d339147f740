"""Every allocated GPU-second is booked once."""

import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stallscope_collector.tables.gpu import GpuHolder
from tests.support.scenes import between, edit, judge, on_gpus, only_stall, phase, spans

POD = "/kubepods.slice/kubepods-pod0a1b2c3d_0000_4000_8000_00000000beef.slice"


def silence(seconds):
    return [[]] * seconds


def test_a_gap_of_five_seconds_takes_its_neighbours_state():
    found = judge(between("resnet", phase("slow disk", 15) + silence(5) + phase("slow disk", 15)))
    only_stall(found, "storage", 40, 75, loss=0.65)
    assert (sum(found.gpu_seconds.values()), "unmeasured" in found.gpu_seconds) == (pytest.approx(95), False)


@pytest.mark.parametrize("seconds", [10, 45, 7200])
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


def test_a_shared_gpu_with_no_figures_by_process_is_counted_once_and_gives_no_verdict():
    def with_second_job(rows):
        return rows + [dataclasses.replace(row, pid=9, workload=POD) for row in rows if isinstance(row, GpuHolder)]

    found = judge(list(map(with_second_job, between("resnet", phase("slow disk", 30)))))
    assert (found.stalls, found.gpu_seconds) == ([], {"unmeasured": 90})


def beside(scene, own, **other):
    """A second workload has a process on the job's GPU."""
    shared = edit(scene, gpu_holder=own)
    holders = (next(row for row in rows if isinstance(row, GpuHolder)) for rows in shared)
    others = (dataclasses.replace(row, pid=9, workload=POD, **other) for row in holders)
    return [[*rows, row] for rows, row in zip(shared, others, strict=True)]


def test_a_process_that_holds_a_little_memory_does_not_blind_the_job():
    found = judge(beside(between("resnet", phase("slow disk", 30)), {}, memory_used_mib=500))
    assert only_stall(found, "storage", 40, 70, loss=0.65).job == "7"
    assert sum(found.gpu_seconds.values()) == pytest.approx(90)


def test_time_slices_are_measured_by_process():
    own = {"sharing": "time_slicing", "own_utilisation_pct": 50}
    found = judge(beside(phase("lm", 60), own, own_utilisation_pct=10)).gpu_seconds
    assert (found["working"], sum(found.values())) == pytest.approx((30 + 6, 60), abs=1)


def test_mig_instances_are_measured_and_booked_by_their_share_of_the_card():
    own = {"sharing": "mig", "mig_instance": 1, "card_share_permille": 500, "own_utilisation_pct": 100}
    scene = edit(phase("lm", 60), gpu={"mig_enabled": 1})
    other = {"mig_instance": 2, "card_share_permille": 250, "own_utilisation_pct": 20}
    found = judge(beside(scene, own, **other)).gpu_seconds
    assert (found["working"], sum(found.values())) == pytest.approx((30 + 3, 45), abs=1)


def test_readings_that_freeze_are_unmeasured():
    found = judge(phase("lm", 40) + phase("lm", 1) * 300)
    assert (found.stalls, found.gpu_seconds["unmeasured"]) == ([], pytest.approx(270, abs=10))


def test_time_with_no_measure_of_work_is_never_working():
    names = [f"{unit}_active_permille" for unit in ("graphics", "sm", "tensor")]
    assert judge(phase("lm", 60, gpu=dict.fromkeys([*names, "utilisation_pct"]))).gpu_seconds == {"unmeasured": 60}


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 40)), min_size=2, max_size=3))
@settings(max_examples=10)
def test_a_gpu_that_several_agents_report_is_booked_once(periods):
    agents = {f"n{number}": silence(start) + phase("lm", length) for number, (start, length) in enumerate(periods, 1)}
    booked = sum(judge(agents.pop("n1"), same_gpus=True, **agents).gpu_seconds.values())
    assert booked == pytest.approx(max(map(sum, periods)) - min(periods)[0])


def test_a_card_under_mig_with_no_figures_by_instance_gives_no_verdict():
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
    owned = {table: {"workload": workload} for table in ("gpu_holder", "cgroup", "tasks")}
    scene = edit(between("lm", phase("idle", 15)), **owned)
    assert [stall.job for stall in judge(scene).stalls] == [job]
