"""Constructed: recorded jobs, with only what stock exporters show of them."""

import pytest

from tests.support.scenes import edit, gaps, judge, phase, times

AS_EXPORTED = {
    "gpu": {"interval_ms": 1000, "sm_active_permille": None, "clock_reasons": None},
    "gpu_counters": None,
    "tasks": None,
}


def causes(scene, **tables):
    return [stall.cause for stall in judge(edit(scene, **AS_EXPORTED, **tables)).stalls]


@pytest.mark.parametrize(("past_s", "is_blamed"), [(10, False), (120, True)])
def test_a_nodes_pressure_explains_a_stop_only_of_a_job_with_a_past(past_s, is_blamed):
    stopped = phase("resnet", 120, gpu=gaps(0), host={"cpu_pressure_ms": 800})
    assert ("cpu" in causes(phase("resnet", past_s) + stopped, cgroup=None)) == is_blamed


@pytest.mark.parametrize(("reads", "expected"), [(1, []), (0.3, ["storage"])])
def test_a_jobs_io_pressure_counts_only_if_its_node_reads_less_or_slower(reads, expected):
    disk = dict.fromkeys(("reads", "read_kib", "read_ms"), times(reads))
    less_busy = phase("resnet", 120, gpu=gaps(0.4), cgroup={"io_pressure_ms": 600}, disk=disk)
    assert causes(phase("resnet", 120) + less_busy) == expected


@pytest.mark.parametrize(("memory_traffic", "expected"), [(2.5, []), (1, ["storage"])])
def test_without_sm_activity_the_memorys_share_tells_a_phase_from_a_stall(memory_traffic, expected):
    later = edit(phase("slow disk", 120), gpu={"dram_active_permille": times(memory_traffic)})
    assert causes(phase("resnet", 120) + later, cgroup=None) == expected
