import pytest

from tests.support.kubernetes import container, finished, owned_by, pod, seen, stamp

UID = "0a1b2c3d-0000-4000-8000-0123456789ab"
JOB = owned_by("Job", "child")
LWS = "leaderworkerset.sigs.k8s.io"


@pytest.mark.parametrize(
    ("labels", "annotations", "owners", "job", "kind"),
    [
        ({"jobset.sigs.k8s.io/jobset-name": "set"}, {}, JOB, "set", "batch"),
        ({"training.kubeflow.org/job-name": "torch"}, {"pod-group-name": "other"}, JOB, "torch", "batch"),
        ({"ray.io/cluster": "ray"}, {}, owned_by("RayCluster", "ray"), "ray", "batch"),
        ({f"{LWS}/name": "llm", f"{LWS}/group-index": "3"}, {}, owned_by("StatefulSet", "llm"), "llm-3", "service"),
        ({"volcano.sh/job-name": "vc"}, {}, JOB, "vc", "batch"),
        ({"kueue.x-k8s.io/pod-group-name": "group"}, {}, [], "group", "batch"),
        ({}, {"pod-group-name": "gang"}, JOB, "gang", "batch"),
        ({}, {"pod-group-name": f"pg-child-{UID}"}, JOB, "child", "batch"),
        ({}, {"scheduling.k8s.io/group-name": f"podgroup-{UID}"}, JOB, "child", "batch"),
        ({"pod-template-hash": "5d9f"}, {}, owned_by("ReplicaSet", "api-5d9f"), "api", "service"),
        ({"notebook-name": "lab"}, {}, owned_by("StatefulSet", "lab"), "lab", "interactive"),
        ({}, {}, [], "alone", "batch"),
    ],
)
def test_groups(labels, annotations, owners, job, kind):
    group = seen(pod("alone", labels=labels, annotations=annotations, ownerReferences=owners)).group
    assert (group.job, group.kind) == (f"default/{job}", kind)


def test_each_restart_of_a_jobset_is_another_run():
    labels = [{"jobset.sigs.k8s.io/jobset-name": "set", "jobset.sigs.k8s.io/restart-attempt": n} for n in "001"]
    first, sibling, restarted = (seen(pod("a", labels=each)).group.run for each in labels)
    assert first == sibling != restarted


def test_team_owner_and_queue():
    labels = {"team": "vision", "by": "user1", "kueue.x-k8s.io/queue-name": "fast"}
    kept = seen(pod("a", labels=labels), team_label="team", owner_label="by")
    assert (kept.team, kept.owner, kept.group.queue) == ("vision", "user1", "fast")
    assert seen(pod("a"), team_label="team").team == "default"


@pytest.mark.parametrize(("before", "after", "total"), [(0, 0, 3), (4, 0, 4), (0, 4, 5), (2, 1, 3)])
def test_init_containers_count_beside_the_sidecars_that_started_earlier(before, after, total):
    first, sidecar, last = ({"nvidia.com/gpu": str(count)} for count in (before, 1, after))
    starting = [container(first), container(sidecar, restartPolicy="Always"), container(last)]
    assert seen(pod("a", 2, {"initContainers": starting})).devices == {"nvidia.com/gpu": total}


def test_pods_without_gpus_and_stand_ins_are_not_kept():
    assert seen(pod("a", 0)) is None
    assert seen(pod("a", 0, {"containers": [container({"nvidia.com/gpumem": "3k"})]})) is None
    assert seen(pod("a", namespace="kai-resource-reservation")) is None


def test_nothing_is_kept_of_commands_environments_or_other_annotations():
    main = container({"nvidia.com/gpu": "1"}, command=["hunter2"], env=[{"name": "KEY", "value": "hunter2"}])
    assert "hunter2" not in repr(seen(pod("a", spec={"containers": [main]}, annotations={"applied": "hunter2"})))


def disrupted(reason):
    condition = {"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": stamp(140)}
    return {"conditions": [condition]}


@pytest.mark.parametrize(
    ("status", "deletion", "state", "time"),
    [
        (finished(150), None, "completed", 150),
        (finished(150), 190, "completed", 150),
        (finished(150), 145, "cancelled", 150),
        (finished(90, 2), None, "failed", 100),
        (finished(150, 137, "OOMKilled"), None, "out_of_memory", 150),
        (finished(150, 137) | {"reason": "DeadlineExceeded"}, None, "timeout", 150),
        (finished(150, 143) | disrupted("PreemptionByScheduler"), 140, "preempted", 150),
        ({"phase": "Failed"} | disrupted("DeletionByPodGC"), 140, "node_fail", 140),
        ({"phase": "Running"}, 170, "cancelled", 170),
    ],
)
def test_endings(status, deletion, state, time):
    manifest = pod("a", deletionTimestamp=deletion and stamp(deletion))
    ending = seen(manifest, 100, "gpu1", status, deleted_at=deletion and 200).ending
    assert (ending.state, ending.time) == (state, time)


@pytest.mark.parametrize("status", [{"phase": "Running"}, finished(150, 143)])
def test_the_deletion_of_a_ray_worker_says_nothing_of_its_jobs_outcome(status):
    manifest = pod("a", deletionTimestamp=stamp(145), labels={"ray.io/cluster": "tune"})
    assert seen(manifest, 100, "gpu1", status, deleted_at=200).ending.state == "unknown"


def test_the_launcher_of_a_jobset_is_kept_for_its_outcome():
    labels = {"jobset.sigs.k8s.io/jobset-name": "train", "jobset.sigs.k8s.io/replicatedjob-name": "launcher"}
    assert seen(pod("a", 0, labels=labels)).group.leads
