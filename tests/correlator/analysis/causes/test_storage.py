import pytest

from stallscope_collector.tables.file_systems import JobMount, Mount, MountSpace, MountTarget
from tests.support.scenes import WORKLOAD, adding, between, edit, gloo, judge, only_stall, phase

UNSEEN_BY_THE_BLOCK_LAYER = {"cgroup": {"io_pressure_ms": 0}, "disk": None}


def test_a_file_system_that_bypasses_disks_and_pressure_shows_in_the_wait_channels():
    fuse = {"blocked": 0, "wait_channel": "request_wait_answer", "storage_read_kib": 0}
    found = judge(between("resnet", phase("slow disk", 30, tasks=fuse, **UNSEEN_BY_THE_BLOCK_LAYER)))
    stall = only_stall(found, "storage", 40, 70, loss=0.65)
    assert any("request_wait_answer" in line for line in stall.evidence)


def test_the_same_without_leave_to_see_wait_channels_is_unknown():
    hidden = {"blocked": 0, "waiting_for_storage": None, "waiting_for_peer": None, "read_call_kib": None}
    found = judge(edit(between("resnet", phase("slow disk", 30)), tasks=hidden, **UNSEEN_BY_THE_BLOCK_LAYER))
    assert "wait_channels" in only_stall(found, "unknown", 40, 70).not_measured


def test_a_hung_mount_is_storage_although_the_job_looks_idle():
    hung = phase("idle", 30, tasks={"waiting_for_storage": 4, "blocked": 4, "wait_channel": "rpc_wait_bit_killable"})
    only_stall(judge(between("lm", hung)), "storage", 40, 70, loss=1)


def test_a_neighbour_on_the_disks_does_not_take_the_blame_for_a_slow_peer():
    neighbour = {"disk": {"queue_ms": 30_000, "written_kib": 400_000}, "host": {"io_pressure_ms": 900}}
    only_stall(judge(between("nccl", phase("slow peer", 30, **neighbour))), "straggler", 40, 70)


def test_loaders_that_wait_while_the_gpu_has_work_are_not_the_cause():
    waiting = {"cgroup": {"io_pressure_ms": 500}, "tasks": {"waiting_for_storage": 2}}
    only_stall(judge(between("nccl", phase("congested", 30, **waiting))), "network", 40, 70)


def test_waiting_that_a_job_has_always_had_is_booked_only_as_far_as_it_is_measured():
    found = judge(gloo(1, 90, cgroup={"io_pressure_ms": 150}, tasks={"waiting_for_storage": 1}))
    assert only_stall(found, "storage", 0, 90, loss=0.15).chronic
    assert found.gpu_seconds["underused"] > found.gpu_seconds["storage"]


def test_loaders_with_time_to_spare_do_not_explain_waiting():
    loaders = {"waiting_for_storage": 1, "busiest_helper_ms": 300}
    assert judge(gloo(1, 90, cgroup={"io_pressure_ms": 150}, tasks=loaders)).stalls == []


def test_pressure_that_no_task_or_device_bears_out_is_no_storage():
    """A thread that is idle in io_uring causes that."""
    scene = between("resnet", phase("slow loaders", 30, cgroup={"io_pressure_ms": 950}, disk={"queue_ms": 0}))
    only_stall(judge(edit(scene, tasks={"waiting_for_storage": 0, "blocked": 0})), "cpu", 40, 70)


def on_lustre(seconds, *, uses="scratch", wait_ms=500, operations=500, hung=0):
    targets = [
        MountTarget(file_system="scratch", target=f"OST000{n}", wait_ms=wait_ms if n == 3 else 100, healthy=1)
        for n in range(5)
    ]
    mount = Mount(file_system="scratch", interval_ms=1000, operations=operations, wait_ms=wait_ms, hung=hung)
    listing = [JobMount(workload=WORKLOAD, file_system=uses, has_counters=int(uses == "scratch"))] if uses else []
    return adding(seconds, mount, *targets, *listing)


def loader_threads_wait(seconds):
    return phase("slow disk", seconds, tasks={"blocked": 0, "waiting_for_storage": 0}, **UNSEEN_BY_THE_BLOCK_LAYER)


def test_a_slow_mount_of_the_jobs_is_named_with_its_slow_target():
    scene = on_lustre(phase("resnet", 40)) + on_lustre(loader_threads_wait(30), wait_ms=4000, operations=200)
    stall = only_stall(judge(scene), "storage", 40, 70)
    assert (stall.part_kind, stall.part) == ("mount", "scratch")
    assert all(any(fact in line for line in stall.evidence) for fact in ("20.0 ms (normal 1.0 ms)", "OST0003"))


def test_a_slow_mount_is_not_blamed_for_a_job_that_hardly_reads_and_is_not_seen_to_wait():
    scene = on_lustre(phase("resnet", 40)) + on_lustre(loader_threads_wait(30), wait_ms=4000, operations=200)
    stalls = judge(edit(scene, tasks={"read_call_kib": 100, "storage_read_kib": 0})).stalls
    assert "storage" not in [each.cause for each in stalls]


def test_a_slow_mount_that_the_job_does_not_use_is_not_blamed_and_its_own_is_said_to_be_unmeasured():
    scene = on_lustre(phase("resnet", 40), uses="bucket")
    scene += on_lustre(loader_threads_wait(30), uses="bucket", wait_ms=4000, operations=200)
    assert "file_system_counters" in only_stall(judge(scene), "unknown", 40, 70).not_measured


@pytest.mark.parametrize(("uses", "cause"), [("scratch", "storage"), ("bucket", "idle"), (None, "idle")])
def test_a_mount_whose_counters_stand_still_stops_only_the_jobs_that_use_it(uses, cause):
    hung = on_lustre(phase("idle", 30), uses=uses, wait_ms=0, operations=0, hung=1)
    only_stall(judge(on_lustre(phase("lm", 40), uses=uses) + hung), cause, 40, 70)


def test_a_fuse_mount_that_does_not_answer_is_storage():
    listing = JobMount(workload=WORKLOAD, file_system="bucket", has_counters=0)
    scene = phase("lm", 40) + adding(phase("idle", 30), MountSpace(file_system="bucket", hung=1))
    assert only_stall(judge(adding(scene, listing)), "storage", 40, 70).summary == "waiting for bucket, which is hung"


def test_a_slow_mount_proves_nothing_about_a_job_whose_tasks_are_out_of_sight():
    scene = on_lustre(phase("resnet", 40)) + on_lustre(phase("cpus taken", 30), wait_ms=4000, operations=200)
    stall = only_stall(judge(edit(scene, cgroup=None, tasks=None)), "unknown", 40, 70)
    assert stall.summary.startswith("waiting for storage, perhaps from what was not measured: CPUs and memory")


@pytest.mark.parametrize(("other_ms", "part"), [((10, 10), "scratch"), ((0.1, 2), "nfs1")])
def test_a_server_is_blamed_only_if_its_other_mount_is_slower_than_it_was(other_ms, part):
    def mounts(seconds, *latencies):
        rows = (
            Mount(file_system=name, server="nfs1", interval_ms=1000, operations=500, wait_ms=round(500 * ms), hung=0)
            for name, ms in zip(("scratch", "other"), latencies, strict=True)
        )
        return adding(seconds, *rows, JobMount(workload=WORKLOAD, file_system="scratch", has_counters=1))

    scene = mounts(phase("resnet", 90), 1, other_ms[0]) + mounts(loader_threads_wait(30), 20, other_ms[1])
    assert only_stall(judge(scene), "storage", 90, 120).part == part
