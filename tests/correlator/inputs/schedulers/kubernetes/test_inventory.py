import json

import msgspec
import pytest

from stallscope_correlator.inputs.schedulers.kubernetes import dra
from stallscope_correlator.inputs.schedulers.kubernetes.inventory import ClusterGpus
from stallscope_correlator.inputs.schedulers.kubernetes.nodes import read_node
from stallscope_correlator.inputs.schedulers.kubernetes.objects import NodeObject
from tests.support import kubernetes as k8s


def nvidia(values):
    return {key if "/" in key else f"nvidia.com/{key}": str(value) for key, value in values.items()}


def node(capacity, labels=None, chosen=None, **more):
    manifest = k8s.node("gpu1", nvidia(capacity), labels=nvidia(labels or {}), **more)
    return read_node(chosen or {}, msgspec.convert(manifest, NodeObject))


def weigh(host, limits, annotations=None):
    """What a pod holds, and the GPUs of its node."""
    manifest = k8s.pod("a", spec={"containers": [k8s.container(nvidia(limits))]}, annotations=annotations or {})
    inventory = ClusterGpus([host], [], [], [])
    return inventory.holding(k8s.seen(manifest, 100, "gpu1")).gpus, inventory.node_states("east")[0].gpus


@pytest.mark.parametrize(
    ("capacity", "labels", "limits", "held", "cards"),
    [
        ({"gpu": 8}, {}, {"gpu": 2}, 2, 8),
        ({"amd.com/gpu": 4}, {}, {"amd.com/gpu": 1}, 1, 4),
        ({"gpu": 0}, {"gpu.count": 8}, {"gpu": 1}, 1, 8),
        ({"gpu": 32}, {"gpu.replicas": 4, "gpu.count": 8}, {"gpu": 1}, 1 / 4, 8),
        ({"gpu": 0, "gpu.shared": "1k"}, {"gpu.replicas": 125}, {"gpu.shared": 5}, 1 / 25, 8),
        ({"gpu": 56}, {"gpu.product": "A100-MIG-1g.5gb", "gpu.count": 56}, {"gpu": 1}, 1 / 7, 8),
        ({"gpu": 16}, {"gpu.product": "A100-MIG-3g.20gb", "gpu.count": 16}, {"gpu": 1}, 3 / 7, 8),
        ({"gpu": 28}, {"gpu.product": "A100-MIG-1g.5gb-SHARED", "gpu.replicas": 2}, {"gpu": 1}, 1 / 14, 2),
        ({"gpu": 6, "mig-3g.40gb": 2, "mig-1g.10gb": 8}, {"gpu.count": 6}, {"mig-3g.40gb": 1}, 3 / 7, 8),
        ({"mig-2g.12gb": 2}, {"gpu.product": "NVIDIA-A30"}, {"mig-2g.12gb": 1}, 1 / 2, 1),
        ({"gpu": 6}, {"cloud.google.com/gke-max-shared-clients-per-gpu": 3}, {"gpu": 1}, 1 / 3, 2),
        ({"gpu": 7}, {"cloud.google.com/gke-gpu-partition-size": "1g.5gb"}, {"gpu": 1}, 1 / 7, 1),
    ],
)
def test_devices_are_their_share_of_a_card(capacity, labels, limits, held, cards):
    assert weigh(node(capacity, labels), limits) == (pytest.approx(held), cards)


@pytest.mark.parametrize(
    ("annotations", "held"),
    [
        ({"gpu-fraction": "0.25", "gpu-fraction-num-devices": "2"}, 0.5),
        ({"gpu-memory": "8000"}, 0.1),
        *(({"gpu-fraction": nonsense}, 0) for nonsense in ("half", "nan", "inf", "-1", "")),
    ],
)
def test_fractions(annotations, held):
    assert weigh(node({"gpu": 8}, {"gpu.memory": 80000}), {}, annotations) == (held, 8)


@pytest.mark.parametrize(
    "register",
    [
        "GPU-a,10,16000,100,NVIDIA-Tesla T4,0,true:GPU-b,10,16000,100,NVIDIA-Tesla T4,0,true:",
        json.dumps([{"id": uuid, "count": 10, "devmem": 16000} for uuid in ("GPU-a", "GPU-b")]),
    ],
)
def test_hami(register):
    host = node({"gpu": 20}, annotations={"hami.io/node-nvidia-register": register})
    given = {"hami.io/vgpu-devices-allocated": "GPU-b,NVIDIA,4000,30:;"}
    assert weigh(host, {"gpu": 1, "gpumem": "4k"}, given) == (0.25, 2)


@pytest.mark.parametrize(
    ("resource", "annotation"),
    [
        ("vgpu", "hami.io/vgpu-devices-allocated"),
        ("example.org/renamed", "hami.io/vgpu-devices-allocated"),
        ("volcano.sh/vgpu-number", "volcano.sh/vgpu-ids-new"),
    ],
)
@pytest.mark.parametrize(("labels", "weighed"), [({"gpu.memory": 16000, "gpu.count": 2}, (0.25, 2)), ({}, (0.3, None))])
def test_a_virtual_gpu_is_part_of_a_card_and_cards_of_unknown_number_are_not_zero(
    resource, annotation, labels, weighed
):
    assert weigh(node({"vgpu": 20}, labels), {resource: 1}, {annotation: "GPU-b,NVIDIA,4000,30:;"}) == weighed


@pytest.mark.parametrize(
    ("limits", "annotations", "asked"),
    [({"gpu": 2}, {}, 0.5), ({}, {"gpu-memory": "8000"}, 0.2), ({"amd.com/gpu": 1}, {}, 1)],
)
def test_a_waiting_pod_asks_for_the_most_that_it_would_hold_on_any_node(limits, annotations, asked):
    hosts = [
        node({"gpu": 32}, {"gpu.replicas": 4, "gpu.memory": 80000}),
        node({"gpu": 64}, {"gpu.replicas": 8, "gpu.memory": 40000})._replace(name="gpu2"),
    ]
    manifest = k8s.pod("a", spec={"containers": [k8s.container(nvidia(limits))]}, annotations=annotations)
    assert ClusterGpus(hosts, [], [], []).holding(k8s.seen(manifest)).gpus == asked


@pytest.mark.parametrize("resource", ["gpu", "deviceclass.resource.kubernetes.io/gpu.nvidia.com"])
def test_a_dra_gpu_that_is_asked_for_as_an_extended_resource_counts_once(resource):
    listed = dra.read_slice(msgspec.convert(k8s.resource_slice("gpu1", a={"uuid": "GPU-a"}), dra.SliceObject))
    manifest = k8s.pod("a", spec={"containers": [k8s.container(nvidia({resource: 1}))]})
    pod = k8s.seen(manifest, 100, "gpu1", {"extendedResourceClaimStatus": {"resourceClaimName": "one"}})
    inventory = ClusterGpus([node({})], [listed], [dra.ResourceClaim("default/one", 1, ("gpu1/a",))], [pod])
    assert (inventory.holding(pod).gpus, inventory.node_states("east")[0].gpus) == (1, 1)


@pytest.mark.parametrize("taint", ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"])
@pytest.mark.parametrize("ready", ["True", "Unknown"])
def test_a_node_that_an_autoscaler_removes_is_neither_drained_nor_down(taint, ready):
    manifest = k8s.node("gpu1", ready=ready) | {"spec": {"unschedulable": True, "taints": [{"key": taint}]}}
    assert ClusterGpus([read_node({}, msgspec.convert(manifest, NodeObject))], [], [], []).node_states("east") == []


@pytest.mark.parametrize(("in_slurm", "left"), [(8, []), (6, [2])])
def test_gpus_of_a_slurm_node_in_a_pod_are_left_to_slurm(in_slurm, left):
    slurmd = k8s.seen(k8s.pod("a", in_slurm, labels={"nodeset.slinky.slurm.net/pod-name": "a"}), 100, "gpu1")
    assert [each.gpus for each in ClusterGpus([node({"gpu": 8})], [], [], [slurmd]).node_states("east")] == left


@pytest.mark.parametrize("beta", [False, True])
def test_dra_slices_of_one_card_are_one_gpu_that_the_device_plugin_may_list_too(beta):
    cut = {name: {"uuid": f"MIG-{name}", "parentUUID": "GPU-a", "profile": "3g.40gb"} for name in "xy"}
    listed, asking = k8s.resource_slice("gpu1", z={"uuid": "GPU-b"}, **cut), k8s.claim("one", 2)
    if beta:
        listed["spec"]["devices"] = [{"name": each.pop("name"), "basic": each} for each in listed["spec"]["devices"]]
        asking["spec"]["devices"]["requests"] = [{"deviceClassName": "gpu.nvidia.com", "count": 2}]
    claim = dra.read_claim(msgspec.convert(asking | {"status": k8s.allocation("gpu1", "x", "y")}, dra.ClaimObject))
    claim = dra.read_claim(msgspec.convert(asking, dra.ClaimObject), claim)
    inventory = ClusterGpus([node({"gpu": 2})], [dra.read_slice(msgspec.convert(listed, dra.SliceObject))], [claim], [])
    manifest = k8s.pod("a", 0, k8s.claiming("one"))
    assert inventory.holding(k8s.seen(manifest)).gpus == 2
    assert inventory.holding(k8s.seen(manifest, 100, "gpu1"))[:2] == (pytest.approx(6 / 7), ["GPU-a"])
    assert inventory.node_states("east")[0].gpus == 2


def test_a_monitor_with_admin_access_holds_nothing():
    status = k8s.allocation("gpu1", "a", adminAccess=True)
    assert dra.read_claim(msgspec.convert(k8s.claim("one") | {"status": status}, dra.ClaimObject)).given == ()


def test_a_node_that_is_not_ready_is_down_and_one_without_gpus_is_left_out():
    assert ClusterGpus([node({"gpu": 1}, ready="Unknown")], [], [], []).node_states("east")[0].state == "down"
    assert ClusterGpus([node({})], [], [], []).node_states("east") == []


@pytest.mark.parametrize(
    ("prefix", "names"),
    [
        ("fabric.topograph.run/tier-", "0123"),
        ("network.topology.nvidia.com/", ["leaf", "spine", "core"]),
        ("network.topology.nvidia.com/", ["block", "spine", "datacenter"]),
        ("topology.k8s.aws/network-node-layer-", "321"),
        ("topology.k8s.aws/network-node-layer-", "4321"),
        ("cloud.google.com/gce-topology-", ["subblock", "block", "cluster"]),
    ],
)
def test_well_known_topology_labels(prefix, names):
    labels = {prefix + name: f"tier{tier}" for tier, name in enumerate(names)} | {"gpu.clique": "nvl.1"}
    assert node({}, labels).parts == {"leaf": "tier0", "spine": "tier1", "core": "tier2", "block": "nvl.1"}


def test_topographs_accelerator_domain_is_the_block():
    assert node({}, {"accelerator.topograph.run/domain": "nvl1"}).parts == {"block": "nvl1"}


def test_chosen_topology_labels_come_first():
    labels = {"network.topology.nvidia.com/leaf": "theirs", "site/tor": "ours", "site/rack": "r1"}
    assert node({}, labels, {"leaf": "site/tor", "rack": "site/rack"}).parts == {"leaf": "ours", "rack": "r1"}
