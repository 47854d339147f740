"""Constructed pods on a made-up clock."""

import msgspec
import pytest

from stallscope_correlator.inputs.schedulers import OpenRecords
from stallscope_correlator.inputs.schedulers.kubernetes.attempts import PodAttempts
from stallscope_correlator.inputs.schedulers.kubernetes.dra import DraDevice, ResourceClaim
from stallscope_correlator.inputs.schedulers.kubernetes.inventory import ClusterGpus
from tests.support import kubernetes as k8s
from tests.support.kubernetes import finished, owned_by, seen, stamp

TRAIN = {"ownerReferences": owned_by("Job", "train")}


class Cluster:
    """Keeps records by their keys, as the store does."""

    def __init__(self):
        self.pods, self.departed, self.claims, self.slices = {}, {}, [], []
        self.jobs, self.grants, self.seen_time, self.attempts = {}, {}, None, None

    def put(self, name, created, status=None, node="gpu1", gpus=2, spec=(), **metadata):
        self.pods[name] = seen(k8s.pod(name, gpus, spec, **metadata), created, node, status)

    def poll(self, now, stored=True):
        lasting = ([each for each in kept.values() if not each.end_time] for kept in (self.jobs, self.grants))
        known = OpenRecords(self.seen_time, *lasting)
        self.attempts = self.attempts or PodAttempts("east", known, self.pods)
        inventory = ClusterGpus([], self.slices, self.claims, self.pods.values())
        result = self.attempts.poll_result(self.pods, self.departed, inventory, self.seen_time or 0, now)
        self.departed = {}
        if stored:
            self.seen_time = now
            self.jobs |= {(job.job, job.attempt): msgspec.structs.replace(job, seen_time=now) for job in result.jobs}
            self.grants |= {(grant.attempt, grant.pod): grant for grant in result.grants}
        return result

    def restart(self):
        self.attempts = None

    def runs(self):
        return [(job.attempt, job.state, job.end_time) for job in self.jobs.values()]


@pytest.fixture
def cluster():
    return Cluster()


@pytest.mark.parametrize("polls", [[], [105], [105, 125], [105, 115, 125, 126, 127]])
@pytest.mark.parametrize("restarts", [False, True])
def test_one_replaced_pod_continues_the_attempt_whenever_it_is_polled(cluster, polls, restarts):
    for now in [*polls, 200, 201, 202]:
        cluster.put("a", 100, finished(110, 1) if now > 110 else None, **TRAIN)
        cluster.put("b", 101, finished(150) if now > 150 else None, **TRAIN)
        if now > 120:
            cluster.put("c", 120, finished(160) if now > 160 else None, **TRAIN)
        if restarts:
            cluster.restart()
        cluster.poll(now)
    assert cluster.runs() == [(100, "completed", 160)]
    assert [each.gpus * (each.end_time - each.start_time) for each in cluster.grants.values()] == [20, 98, 80]
    assert cluster.jobs["default/train", 100].gpus == 4


@pytest.mark.parametrize("polls", [[], [105, 112, 125, 131, 150], [111, 112, 113, 114]])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_job_that_runs_one_pod_at_a_time_is_one_attempt(cluster, polls, restarts):
    for now in [*polls, 200, 300]:
        for name, created, end in ("a", 100, 110), ("b", 115, 130), ("c", 132, 160):
            if now >= created:
                cluster.put(name, created, finished(end) if now > end else None, **TRAIN)
        if restarts:
            cluster.restart()
        cluster.poll(now)
    assert (cluster.runs(), cluster.jobs["default/train", 100].gpus) == ([(100, "completed", 160)], 2)
    assert [each.gpus * (each.end_time - each.start_time) for each in cluster.grants.values()] == [20, 30, 56]


def test_the_retry_of_a_lone_pod_is_another_attempt(cluster):
    cluster.put("a", 100, finished(110, 1), **TRAIN)
    cluster.put("b", 115, **TRAIN)
    cluster.poll(120)
    assert cluster.runs() == [(100, "failed", 110), (115, "running", None)]


def test_a_failure_before_a_restart_still_decides_the_outcome(cluster):
    cluster.put("a", 100, finished(110, 1), **TRAIN)
    cluster.put("b", 100, **TRAIN)
    cluster.poll(120)
    cluster.restart()
    cluster.put("b", 100, finished(150), **TRAIN)
    assert [grant.pod for grant in cluster.poll(160).grants] == ["b"]
    assert cluster.runs() == [(100, "failed", 150)]


def test_a_whole_restart_is_a_new_attempt_even_while_the_old_pods_terminate(cluster):
    cluster.put("a", 100, deletionTimestamp=stamp(150), deletionGracePeriodSeconds=30, **TRAIN)
    cluster.put("b", 120, **TRAIN)
    cluster.poll(125)
    assert cluster.runs() == [(100, "running", None), (120, "running", None)]


def test_two_groups_of_one_name_and_second_stay_apart(cluster):
    cluster.put("a", 100, **TRAIN)
    cluster.put("b", 100, ownerReferences=owned_by("Job", "train", "another-uid"))
    cluster.poll(105)
    cluster.restart()
    cluster.poll(110)
    assert list(cluster.grants) == [(100, "a"), (101, "b")]


def test_a_waiting_job_keeps_its_attempt_across_a_restart_and_one_that_vanished_ends(cluster):
    unschedulable = {"conditions": [{"type": "PodScheduled", "status": "False", "message": "Insufficient GPUs"}]}
    cluster.put("a", 100, unschedulable, node="", **TRAIN)
    cluster.put("b", 103, node="", **TRAIN)
    cluster.put("gone", 104, node="")
    train, _ = cluster.poll(110).jobs
    assert (train.state, train.gpus, train.reason, train.start_time) == ("pending", 4, "Insufficient GPUs", None)
    assert not cluster.grants
    del cluster.pods["a"], cluster.pods["gone"]
    cluster.put("b", 103, **TRAIN)
    cluster.restart()
    cluster.poll(500)
    assert cluster.runs() == [(100, "running", None), (104, "unknown", 110)]


def test_an_end_is_told_until_it_is_stored_and_then_no_more(cluster):
    cluster.departed["a"] = seen(k8s.pod("a"), 100, "gpu1", deleted_at=108)
    cluster.poll(110, stored=False)
    cluster.poll(120)
    assert cluster.runs() == [(100, "cancelled", 108)]
    assert cluster.poll(130).jobs == []


def test_a_fast_clock_on_a_node_does_not_book_a_pod_twice(cluster):
    cluster.put("a", 100, finished(140), **TRAIN)
    cluster.put("b", 101, finished(260), **TRAIN)
    cluster.poll(200)
    cluster.restart()
    cluster.poll(210)
    assert len(cluster.grants) == 2


@pytest.mark.parametrize(("exit_code", "state"), [(0, "completed"), (1, "failed")])
def test_a_launcher_without_gpus_decides_the_outcome(cluster, exit_code, state):
    labels = {"training.kubeflow.org/job-name": "mpi"}
    launcher = labels | {"training.kubeflow.org/job-role": "launcher"}
    cluster.put("launcher", 100, finished(150, exit_code), gpus=0, labels=launcher, **TRAIN)
    worker = {"labels": labels, "ownerReferences": owned_by("MPIJob", "mpi"), "deletionTimestamp": stamp(151)}
    cluster.put("worker", 100, finished(152, 137), **worker)
    cluster.poll(160)
    assert (cluster.runs(), list(cluster.grants)) == ([(100, state, 152)], [(100, "worker")])


def test_pods_that_share_a_claim_share_its_gpu_and_keep_their_share_when_it_is_gone(cluster):
    cluster.claims = [ResourceClaim("default/shared", 1, ("gpu1/a",))]
    cluster.slices = [[DraDevice("gpu1/a", "gpu1", "GPU-a", 1, "H100")]]
    for name in "ab":
        cluster.put(name, 100, gpus=0, spec=k8s.claiming("shared"))
    cluster.poll(110)
    cluster.put("a", 100, finished(115), gpus=0, spec=k8s.claiming("shared"))
    cluster.claims = []
    cluster.poll(120)
    assert [(each.gpus, each.gpu_uuids) for each in cluster.grants.values()] == [(0.5, ["GPU-a"])] * 2
