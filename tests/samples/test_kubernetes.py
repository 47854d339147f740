import msgspec
import pytest
import yaml

from stallscope_correlator.inputs.schedulers.kubernetes import dra
from stallscope_correlator.inputs.schedulers.kubernetes.groups import group_of
from stallscope_correlator.inputs.schedulers.kubernetes.inventory import ClusterGpus
from stallscope_correlator.inputs.schedulers.kubernetes.nodes import read_node
from stallscope_correlator.inputs.schedulers.kubernetes.objects import NodeObject, PodObject
from tests.support import kubernetes as k8s


def load(samples, name):
    return list(yaml.safe_load_all((samples / "kubernetes" / name).read_text()))


def slices(samples, name):
    listed = msgspec.convert(load(samples, name)[0]["items"], list[dra.SliceObject])
    return [devices for devices in map(dra.read_slice, listed) if devices]


def pod_templates(value):
    if isinstance(value, dict) and "containers" in value.get("spec", {}):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from pod_templates(each)


def test_two_h100_nodes_have_eight_gpus_each_whose_uuids_dcgm_reports(samples):
    listed = slices(samples, "resourceslices-h100.yaml")
    nodes = [read_node({}, msgspec.convert(k8s.node(devices[0].node, {}), NodeObject)) for devices in listed]
    states = ClusterGpus(nodes, listed, [], []).node_states("east")
    assert [(each.gpus, each.gpu_model) for each in states] == [(8, "NVIDIA H100 80GB HBM3")] * 2
    metrics = (samples / "dcgm" / "h100x8-kubernetes.prom").read_text()
    assert any(all(device.uuid in metrics for device in devices) for devices in listed)


def test_a_claim_leads_to_the_uuid_in_its_own_pool(samples):
    sent = msgspec.convert(load(samples, "resourceclaim-allocated.yaml")[0]["items"][0], dra.ClaimObject)
    status = {"resourceClaimStatuses": [{"resourceClaimName": sent.metadata.name}]}
    manifest = k8s.pod("a", 0, {"resourceClaims": [{"name": "single-gpu"}]}, namespace="gpu-test1")
    inventory = ClusterGpus([], slices(samples, "resourceslices-vgpu.yaml"), [dra.read_claim(sent)], [])
    holding = inventory.holding(k8s.seen(manifest, 100, "node", status))
    assert holding == (1, ["GPU-44d2411e-1604-478f-aa96-5a3c00000000"], "GRID A100-10C")


def test_a_whole_pod_of_a_replica_set_is_a_service_without_gpus(samples):
    (manifest,) = load(samples, "pod-replicaset.yaml")
    assert group_of(msgspec.convert(manifest, PodObject).metadata).kind == "service"
    assert k8s.seen(manifest, status=manifest["status"]) is None


@pytest.mark.parametrize(
    ("name", "gpus"),
    [
        ("kai-pytorchjob", [1, 1]),
        ("kai-rayjob", [1, 1]),
        ("kai-gpu-fraction-pod", [0.5]),
        ("kai-dra-pod", [1]),
        ("kueue-job", [1]),
        ("kueue-jobset", [0, 0]),
        ("kueue-mpijob", [0, 0]),
        ("kueue-pod-group", [0, 0]),
    ],
)
def test_what_each_pod_template_asks_for(samples, name, gpus):
    templates = pod_templates(load(samples, f"manifests/{name}.yaml"))
    pods = [k8s.seen(each | {"metadata": {"name": "a"} | each.get("metadata", {})}) for each in templates]
    assert [ClusterGpus([], [], [], []).holding(pod).gpus if pod else 0 for pod in pods] == gpus


def test_ownerless_pods_are_one_job_by_their_label(samples):
    pods = msgspec.convert(list(filter(None, load(samples, "manifests/kueue-pod-group.yaml"))), list[PodObject])
    first, second = (group_of(pod.metadata) for pod in pods)
    assert first == second
    assert first.queue == "user-queue"
