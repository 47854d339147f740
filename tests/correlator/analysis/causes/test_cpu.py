import pytest

from tests.support.scenes import between, edit, gaps, gloo, judge, only_stall, phase, times


def test_preprocessing_that_becomes_slow():
    stall = only_stall(judge(between("resnet", phase("slow loaders", 30))), "cpu", 40, 70, loss=0.76)
    assert (stall.summary, stall.culprits) == ("waiting for its own preprocessing", [])


@pytest.mark.parametrize(("usual_ms", "causes"), [(400, []), (1000, ["unknown"])])
def test_a_main_thread_explains_waiting_only_if_it_has_more_to_do(usual_ms, causes):
    slow = phase("lm", 30, gpu=gaps(0.4), tasks={"read_call_kib": times(0.4), "busiest_main_thread_ms": 1000})
    found = judge(phase("lm", 40, tasks={"busiest_main_thread_ms": usual_ms}) + slow)
    assert [(stall.cause, stall.culprits) for stall in found.stalls] == [(cause, []) for cause in causes]


def test_a_cpu_quota():
    throttled = phase("cpus taken", 30, cgroup={"cpu_throttled_ms": 700, "cpu_pressure_ms": None})
    assert only_stall(judge(between("resnet", throttled)), "cpu", 40, 70).summary == "held back by its CPU quota"


def test_a_small_model_that_its_main_thread_has_always_bound_is_silent():
    assert judge(phase("lm", 90, gpu=gaps(0.3), tasks={"busiest_main_thread_ms": 1000})).stalls == []


def test_pressure_that_costs_no_work_is_silent():
    assert judge(between("lm", phase("lm", 30, cgroup={"cpu_pressure_ms": 600}))).stalls == []


def test_pressure_from_ranks_that_spin_does_not_take_the_blame_for_congestion():
    only_stall(judge(between("nccl", phase("congested", 30, cgroup={"cpu_pressure_ms": 400}))), "network", 40, 70)


def test_a_helper_that_always_spins_does_not_take_the_blame_for_an_idle_job():
    spinner = {"busiest_helper_ms": 1000, "helper_cpu_ms": lambda ms: ms + 1000}
    scene = edit(between("lm", phase("idle", 30, tasks={"helper_cpu_ms": 1})), tasks=spinner)
    only_stall(judge(scene), "idle", 40, 70)


def test_slow_preprocessing_on_loaders_that_get_a_little_less_cpu():
    only_stall(judge(between("resnet", phase("slow loaders", 30, tasks={"helper_cpu_ms": 3400}))), "cpu", 40, 70)


def test_loaders_that_work_far_harder_for_less_are_no_slow_peer():
    slow = gloo(0.6, 30, tasks={"busiest_helper_ms": 800, "helper_cpu_ms": 3000})
    only_stall(judge(gloo(1, 40) + slow), "cpu", 40, 70, loss=0.4)


def test_loaders_that_have_always_been_the_limit_are_chronic_and_blame_no_part():
    stall = only_stall(judge(phase("resnet", 60, gpu=gaps(0.65))), "cpu", 0, 60, loss=0.37)
    assert (stall.chronic, stall.culprits) == (True, [])
