"""Against real API servers, with the permissions that the manual gives."""

import asyncio
import json
import time
from functools import partial

import pytest

from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.common.settings.kubernetes import KubernetesSettings
from stallscope_correlator.inputs.schedulers import OpenRecords, SchedulerError
from stallscope_correlator.inputs.schedulers.kubernetes.api import connected
from stallscope_correlator.inputs.schedulers.kubernetes.informer import Informer, ResourceKind
from stallscope_correlator.inputs.schedulers.kubernetes.objects import ApiObject
from stallscope_correlator.inputs.schedulers.kubernetes.scheduler import Kubernetes
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.database import Snapshot
from tests.support import kubernetes as k8s
from tests.support.commands import STALLSCOPE, eventually, free_port, running, sql
from tests.support.kubernetes import ACCOUNTS, DRA, PODS

pytestmark = pytest.mark.slow

NODES = "/api/v1/nodes"
CLAIMS = f"{DRA}/namespaces/default/resourceclaims"
WITHOUT_DRA = ["--feature-gates=DynamicResourceAllocation=false", "--runtime-config=resource.k8s.io/v1=false"]


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    with k8s.api_servers(tmp_path_factory.mktemp("kubernetes"), east=[], west=WITHOUT_DRA) as servers:
        yield servers


class Correlator:
    def __init__(self, folder, clusters):
        self.data, self.config = folder / "data", folder / "stallscope.toml"
        table = (
            '[[correlator.kubernetes]]\ncluster = "{0.folder.name}"\nkubeconfig = "{0.kubeconfig}"\nperiod_s = 0.3\n'
        )
        self.config.write_text("".join(map(table.format, clusters)))

    def serving(self):
        listen = f"127.0.0.1:{free_port()}"
        return running(STALLSCOPE, "serve", "--config", self.config, "--data", self.data, "--listen", listen)

    def stored(self, kind, **alike):
        if not (self.data / manifest.NAME).exists():
            return []
        return records.active(Snapshot(self.data, manifest.read(self.data)), kind, 0, **alike)

    def shows(self, kind, count=1, **alike):
        eventually(lambda: len(self.stored(kind, **alike)) == count)
        return self.stored(kind, **alike)[0]


def launch(server, name, node, gpus=1, job=None, kind="PyTorchJob", spec=()):
    owner = {"ownerReferences": k8s.owned_by(kind, job)} if job else {}
    server.call("POST", PODS, k8s.pod(name, gpus, spec, **owner))
    return server.bind(name, node)


def finish(server, name, exit_code=0):
    now = int(time.time())
    server.set_status(f"{PODS}/{name}", k8s.finished(now, exit_code))
    return now


def build(east, west):
    east.call("POST", NODES, k8s.node("gpu1", labels={"network.topology.nvidia.com/leaf": "leaf1"}))
    east.call("POST", NODES, k8s.node("gpu2", {}))
    east.call("POST", f"{DRA}/resourceslices", k8s.resource_slice("gpu2", a={"uuid": "GPU-a"}, b={"uuid": "GPU-b"}))
    east.call("POST", CLAIMS, k8s.claim("one"))
    east.set_status(f"{CLAIMS}/one", k8s.allocation("gpu2", "b"))
    # A Slurm node in a pod. It must be no job and hold no GPUs.
    west.call("POST", NODES, k8s.node("gpu8"))
    west.call("POST", PODS, k8s.pod("slurmd-0", 8, labels={"nodeset.slinky.slurm.net/pod-name": "slurmd-0"}))
    west.bind("slurmd-0", "gpu8")
    west.call("POST", NODES, k8s.node("gpu9", labels={"nvidia.com/gpu.clique": "nvl.1"}))


def test_one_correlator_books_two_clusters_exactly_across_restarts(clusters, tmp_path):
    east, west = clusters
    correlator, start, end = Correlator(tmp_path, clusters), {}, {}
    build(east, west)
    with correlator.serving():
        east.call("POST", PODS, k8s.pod("train-0", 2, ownerReferences=k8s.owned_by("PyTorchJob", "train")))
        correlator.shows(Job, job="default/train", state="pending", gpus=2, start_time=None)
        start["train-0"] = east.bind("train-0", "gpu1")
        start["train-1"] = launch(east, "train-1", "gpu1", 2, job="train")
        start["dra"] = launch(east, "dra", "gpu2", 0, spec=k8s.claiming("one"))
        for name in ("crash", "dropped", "vanished"):
            start[name] = launch(east, name, "gpu1")
        start["west"] = launch(west, "train-0", "gpu9", 8, job="train", kind="Job")
        correlator.shows(Grant, 7)
        time.sleep(1)
        end["train-0"], end["crash"] = finish(east, "train-0", 1), finish(east, "crash", 3)
        start["train-2"] = launch(east, "train-2", "gpu1", 2, job="train")
        end["dropped"] = east.delete_pod("dropped")
        east.call("PATCH", f"{NODES}/gpu1", {"spec": {"unschedulable": True}})
        correlator.shows(NodeState, state="drained")
        correlator.shows(Job, state="cancelled")

        east.stop()
        assert "does not answer" in correlator.shows(ClusterState, cluster="east", status="failing").detail
        end["west"] = finish(west, "train-0", 1)
        correlator.shows(Job, cluster="west", state="failed")
        east.start()
        eventually(east.ready)
        eventually(lambda: "refuses the credentials" in correlator.stored(ClusterState, cluster="east")[0].detail)
        end["dra"] = finish(east, "dra")
        east.delete_pod("crash")
        east.rotate_token()
        correlator.shows(Job, job="default/dra", state="completed")

    end["vanished"] = correlator.shows(ClusterState, cluster="east").seen_time
    time.sleep(1)
    east.delete_pod("vanished")
    end["train-1"] = finish(east, "train-1")
    start["again"] = launch(east, "crash", "gpu1")
    time.sleep(1)
    end["again"] = finish(east, "crash")
    with correlator.serving():
        correlator.shows(Job, job="default/vanished", state="unknown")
        end["train-2"] = finish(east, "train-2")
        correlator.shows(Job, cluster="east", job="default/train", state="completed")

    def held(**gpus):
        return sum(count * (end[name] - start[name]) for name, count in gpus.items())

    query = """SELECT cluster, job, state, sum(grants.gpus * epoch(grants.end_time - grants.start_time)) AS gpu_seconds
        FROM jobs LEFT JOIN grants USING (cluster, job, attempt) GROUP BY cluster, job, attempt, state
        ORDER BY cluster, job, attempt"""
    assert [tuple(row.values()) for row in sql(query, correlator.data)] == [
        ("east", "default/crash", "failed", held(crash=1)),
        ("east", "default/crash", "completed", held(again=1)),
        ("east", "default/dra", "completed", held(dra=1)),
        ("east", "default/dropped", "cancelled", held(dropped=1)),
        ("east", "default/train", "completed", held(**{f"train-{rank}": 2 for rank in range(3)})),
        ("east", "default/vanished", "unknown", held(vanished=1)),
        ("west", "default/train", "failed", held(west=8)),
    ]
    assert correlator.shows(Grant, job="default/dra").gpu_uuids == ["GPU-b"]
    assert {(each.node, each.state, each.gpus) for each in correlator.stored(NodeState, end_time=None)} == {
        ("gpu1", "drained", 8),
        ("gpu2", "available", 2),
        ("gpu9", "available", 8),
    }
    assert sorted((each.source, each.node, each.kind, each.part) for each in correlator.stored(Wiring)) == [
        ("kubernetes:east", "gpu1", "leaf", "leaf1"),
        ("kubernetes:west", "gpu9", "block", "nvl.1"),
    ]


async def poll(kubeconfig):
    scheduler = Kubernetes(KubernetesSettings(cluster="rig", kubeconfig=kubeconfig), time.time)
    try:
        return await scheduler.poll(OpenRecords())
    finally:
        await scheduler.close()


async def test_a_missing_permission_is_named_with_its_fix(clusters, tmp_path):
    _, west = clusters
    west.call("POST", ACCOUNTS, {"metadata": {"name": "nobody"}})
    token = west.token("nobody")
    with pytest.raises(SchedulerError, match="forbids reading pods: allow `list` and `watch`") as refusal:
        await poll(west.write_kubeconfig(tmp_path / "config", {"token": token}))
    assert token not in str(refusal.value)


async def test_a_token_that_was_pasted_with_a_line_break_is_not_quoted(clusters, tmp_path):
    _, west = clusters
    with pytest.raises(SchedulerError, match="has a line break") as refusal:
        await poll(west.write_kubeconfig(tmp_path / "config", {"token": "hunter2\nrest"}))
    assert "hunter2" not in str(refusal.value)


async def test_a_credential_plugin_supplies_the_token(clusters, tmp_path):
    _, west = clusters
    (tmp_path / "answer").write_text(json.dumps({"status": {"token": west.token()}}))
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [str(tmp_path / "answer")]}
    assert (await poll(west.write_kubeconfig(tmp_path / "config", {"exec": plugin}))).nodes is not None


async def test_a_mirror_lists_every_page_of_the_version_that_is_served_and_then_watches(clusters, tmp_path):
    _, west = clusters
    path = "/api/v1/namespaces/default/configmaps"
    for name in "abcde":
        west.call("POST", path, {"metadata": {"name": name}})
    kubeconfig = west.write_kubeconfig(tmp_path / "config", {"token": "admin-token"})
    kind = ResourceKind(
        ("/apis/absent.example.org/v1/things", path), ApiObject, lambda sent, *_: sent.metadata.name, True
    )
    mirror = Informer(kind, page_size=2)
    connect = partial(connected, KubernetesSettings(cluster="rig", kubeconfig=kubeconfig))
    following = asyncio.create_task(mirror.run(connect, retry_s=1))
    try:
        await mirror.settled.wait()
        assert sorted(mirror.drain()[0].values()) == list("abcde")
        west.call("POST", path, {"metadata": {"name": "f", "annotations": {"note": "a\u0085b\u2028c"}}})
        west.call("DELETE", f"{path}/a")
        present, _ = await asyncio.to_thread(eventually, lambda: (seen := mirror.drain())[1] and seen)
        assert (sorted(present.values()), mirror.trouble) == (list("bcdef"), "")
    finally:
        following.cancel()
