"""Which GPUs are whose, when a scheduler has a say."""

import dataclasses

import pytest

from stallscope_collector.tables.gpu import GpuHolder, GpuInfo
from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store.query import open_views
from tests.support.scenes import BEGAN, adding, between, edit, on_gpus, phase, store_scenes

POD = "0a1b2c3d-0000-4000-8000-00000000bee{}"


def grant(job="7", gpus=1, start=0, end=None, **more):
    fields = {"cluster": "c", "attempt": 1, "node": "n1", "end_time": end and BEGAN + end} | more
    return Grant(job=job, gpus=gpus, start_time=BEGAN + start, **fields)


def empty(seconds):
    return phase("idle", seconds, gpu_holder={"workload": None, "pid": None}, cgroup=None, tasks=None)


def run_by(workload, scene):
    return edit(scene, **{table: {"workload": workload} for table in ("gpu_holder", "cgroup", "tasks")})


@pytest.fixture
def booked(tmp_path):
    def book(query, *grants, grace_s=600, records=(), **scenes):
        jobs = {
            Job(cluster="c", job=each.job, attempt=each.attempt, state="running", start_time=each.start_time)
            for each in grants
        }
        store_scenes(tmp_path, grace_s, records=[*jobs, *grants, *records], **scenes)
        with open_views(tmp_path, query) as views:
            return views.sql(query).fetchall()

    return book


BY_JOB = "SELECT cluster, job, attempt, sum(gpu_ms) // 1000 FROM stored.ledger GROUP BY ALL ORDER BY ALL"
BY_STATE = "SELECT job, state, sum(gpu_ms) // 1000 FROM stored.ledger GROUP BY ALL ORDER BY ALL"


def test_a_requeue_is_two_attempts_and_the_moments_between_are_nobodys(booked):
    attempts = grant(end=20), grant(start=25, attempt=2)
    assert booked(BY_JOB, *attempts, n1=phase("resnet", 40)) == [("c", "7", 1, 20), ("c", "7", 2, 15)]


def test_an_allocation_that_is_never_used_starts_up_and_then_idles(booked):
    found = booked(BY_STATE, grant(gpus=2), grace_s=20, n1=on_gpus(empty(50), empty(50), empty(50)))
    assert found == [("7", "idle", 64), ("7", "startup", 36)]


def test_a_gpu_that_a_working_job_leaves_empty_is_idle_and_no_stall(booked):
    found = booked(BY_STATE, grant(gpus=2), n1=on_gpus(phase("resnet", 50), empty(50)))
    seconds = {state: amount for _, state, amount in found}
    assert (seconds["idle"] + seconds["startup"], seconds["working"]) == pytest.approx((50, 50), abs=2)
    assert seconds["idle"] >= 35
    assert booked("SELECT count(*) FROM stalls") == [(0,)]


def test_a_process_on_a_gpu_that_nobody_was_given_is_a_job_of_no_cluster(booked):
    scene = on_gpus(phase("resnet", 20), run_by("pid:42", phase("resnet", 20)), phase("resnet", 20))
    assert booked(BY_JOB, grant(), n1=scene) == [("c", "7", 1, 20), (None, "7", None, 20), (None, "n1:42", None, 20)]


def test_slurms_index_counts_device_files_and_not_nvmls_order(booked):
    minors = GpuInfo(gpu="GPU-0", minor=1), GpuInfo(gpu="GPU-1", minor=0)
    scene = adding(edit(on_gpus(empty(20), run_by("pid:42", phase("resnet", 20))), gpu_info=None), *minors)
    assert booked("SELECT job, gpu, origin FROM job_gpus", grant(gpu_indexes=[0]), n1=scene) == [
        ("7", "n1-GPU-1", "scheduler")
    ]


def test_the_jobs_own_process_wins_over_an_index_that_points_elsewhere(booked):
    minors = GpuInfo(gpu="GPU-0", minor=0), GpuInfo(gpu="GPU-1", minor=1)
    scene = adding(edit(on_gpus(empty(20), phase("resnet", 20)), gpu_info=None), *minors)
    assert booked("SELECT job, gpu, origin FROM job_gpus", grant(gpu_indexes=[0]), n1=scene) == [
        ("7", "n1-GPU-1", "process")
    ]


def test_pods_on_two_nodes_are_one_job_under_the_schedulers_names_for_them(booked):
    scene = between("resnet", phase("slow disk", 30))
    pods = [grant("ns/train", node=f"N{n}", pod=POD.format(n), workload=f"pod-{POD.format(n)}") for n in (1, 2)]
    scenes = {f"n{n}.example.org": run_by(f"/kubepods/pod{POD.format(n)}", scene) for n in (1, 2)}
    query = "SELECT job, cause, gpus, (SELECT list(DISTINCT node ORDER BY node) FROM stored.ledger) FROM stalls"
    assert booked(query, *pods, **scenes) == [("ns/train", "storage", 2, ["N1", "N2"])]


def test_shares_of_a_gpu_add_up_to_what_was_granted_and_are_unmeasured(booked):
    def with_job_8(rows):
        return rows + [dataclasses.replace(row, workload="/job_8") for row in rows if isinstance(row, GpuHolder)]

    shares = grant(gpus=0.25, end=40), grant("8", gpus=0.5, end=40)
    query = BY_STATE.replace("stored.", "")
    found = booked(query, *shares, n1=list(map(with_job_8, phase("resnet", 40))))
    assert found == [("7", "unmeasured", 10), ("8", "unmeasured", 20)]


def test_a_suspended_job_is_neither_booked_nor_hung(booked):
    scene = phase("nccl", 40) + phase("hung", 300) + phase("nccl", 20)
    periods = grant(end=40), grant(start=340, resumed_time=BEGAN + 340)
    job = Job(cluster="c", job="7", attempt=1, state="running", gpus=1, start_time=BEGAN)
    assert booked(BY_JOB, records=[job, *periods], n1=scene) == [("c", "7", 1, 60)]
    assert booked("SELECT count(*) FROM stalls") == [(0,)]


def test_both_kinds_of_disagreement_with_the_scheduler_are_listed(booked):
    scene = on_gpus(empty(60), run_by("pid:42", phase("resnet", 60)))
    listed = NodeState(cluster="c", node="n1", state="available", start_time=0)
    followed = ClusterState(cluster="c", scheduler="slurm", status="ok", seen_time=BEGAN + 60)
    query = "SELECT kind, job, round(gpu_hours * 3600) FROM disagreements ORDER BY kind"
    found = booked(query, grant(), grace_s=20, records=[listed, followed], n1=scene)
    assert found == [("never_used", "7", 42), ("not_granted", "n1:42", 60)]


def test_a_node_that_falls_silent_during_a_hang_is_not_said_to_have_lost_its_rank(booked):
    waits = phase("nccl", 40) + phase("hung", 60)
    job = Job(cluster="c", job="7", attempt=1, state="running", gpus=2, start_time=BEGAN)
    grants = grant(), grant(node="n2")
    found = booked("SELECT cause, part FROM stalls", records=[job, *grants], n1=waits, n2=waits[:45])
    assert found == [("hang", None)]
