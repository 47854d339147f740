import pytest

from stallscope_collector.tables.events import Event
from tests.support.scenes import WORKLOAD, between, judge, only_stall, phase


@pytest.mark.parametrize(
    "thrashing",
    [
        pytest.param({"cgroup": {"memory_pressure_ms": 550}}, id="pressure"),
        pytest.param({"cgroup": None, "tasks": {"waiting_for_memory": 2}}, id="reclaim"),
        pytest.param({"cgroup": None, "tasks": {"major_faults": 900}, "host": {"swap_in_pages": 8000}}, id="swap"),
    ],
)
def test_thrashing_is_memory_although_it_waits_for_the_disk(thrashing):
    only_stall(judge(between("resnet", phase("slow disk", 30, **thrashing))), "memory", 40, 70, loss=0.65)


def test_a_little_memory_pressure_under_a_slow_disk_is_storage():
    only_stall(judge(between("resnet", phase("slow disk", 30, cgroup={"memory_pressure_ms": 200}))), "storage", 40, 70)


def test_a_neighbour_that_swaps_is_not_this_jobs_memory():
    only_stall(judge(between("resnet", phase("cpus taken", 30, host={"swap_in_pages": 8000}))), "cpu", 40, 70)


@pytest.mark.parametrize(("victim", "cause"), [(f"{WORKLOAD}/step_0", "memory"), (f"{WORKLOAD}1/step_0", "idle")])
def test_an_oom_kill_stops_only_its_own_job(victim, cause):
    scene = phase("lm", 40) + phase("idle", 25)
    scene[40].append(Event(kind="oom_kill", layer="memory", cgroup=victim, age_ms=0))
    only_stall(judge(scene), cause, 40, 65)
