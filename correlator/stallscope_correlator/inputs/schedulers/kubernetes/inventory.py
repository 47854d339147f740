"""Counts the physical GPUs of each node and pod at one poll, whether a device plugin or DRA allocates them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.inputs.schedulers.kubernetes.dra import DraDevice, ResourceClaim
from stallscope_correlator.inputs.schedulers.kubernetes.gpu_sharing import Cards
from stallscope_correlator.inputs.schedulers.kubernetes.nodes import Node
from stallscope_correlator.inputs.schedulers.kubernetes.objects import Metadata, NodeObject
from stallscope_correlator.inputs.schedulers.kubernetes.pods import Pod

UNLABELLED = Cards(NodeObject(Metadata()))


class PodGpus(NamedTuple):
    gpus: float = 0
    uuids: list[str] | None = None
    model: str | None = None


class ClusterGpus:
    def __init__(
        self,
        nodes: Iterable[Node],
        slices: Iterable[list[DraDevice]],
        claims: Iterable[ResourceClaim],
        pods: Iterable[Pod],
    ) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._devices = {device.key: device for devices in slices for device in devices}
        self._claims = {claim.name: claim for claim in claims}
        self._users: dict[str, list[Pod]] = defaultdict(list)
        self._slurm_pods: dict[str, list[Pod]] = defaultdict(list)
        self._requests: dict[str, float] = {}
        for pod in pods:
            for key in self._given(pod):
                self._users[key].append(pod)
            if pod.runs_slurm and not pod.ending:
                self._slurm_pods[pod.node].append(pod)

    def holding(self, pod: Pod) -> PodGpus:
        """What it holds, or asks for while it has no node."""
        cards = self._nodes[pod.node].cards if pod.node in self._nodes else UNLABELLED
        (gpus, uuids), model = cards.held(pod.devices, pod.annotations), cards.model
        if not pod.node:
            gpus = self._most_on_any_node(pod) or gpus
        for key in self._given(pod):
            device = self._devices.get(key) or DraDevice(key, pod.node, "", 1, None)
            gpus += device.share / self._sharers(key, pod)
            uuids, model = [*uuids, device.uuid], device.model or model
        if not pod.node or pod.ending:
            gpus += sum(claim.asked for claim in self._claims_of(pod) if not pod.node or claim.given is None)
        return PodGpus(gpus, sorted(set(uuids)) if uuids and all(uuids) else None, model)

    def node_states(self, cluster: str) -> list[NodeState]:
        """Of the nodes with GPUs. A card that both a device plugin and DRA list is counted once."""
        listed: dict[str, dict[str, str | None]] = defaultdict(dict)
        for device in self._devices.values():
            listed[device.node][device.uuid or device.key] = device.model
        return [
            NodeState(
                cluster=cluster,
                node=name,
                state=node.state,
                reason=node.reason,
                gpus=gpus,
                gpu_model=next(iter(listed[name].values()), None) or node.cards.model,
            )
            for name, node in self._nodes.items()
            if node.state and (gpus := self._own_gpus(node, len(listed[name]))) != 0
        ]

    def wiring(self, source: str, nodes: Iterable[str]) -> list[Wiring]:
        """Of those of the nodes that have GPUs."""
        with_devices = {device.node for device in self._devices.values()}
        with_gpus = (name for name in nodes if name in with_devices or self._nodes[name].cards.count() != 0)
        parts = ((name, *part) for name in with_gpus for part in self._nodes[name].parts.items())
        return [Wiring(source=source, node=name, kind=kind, part=part) for name, kind, part in parts]

    def _own_gpus(self, node: Node, dra_cards: int) -> float | None:
        """Without those that Slurm lists as its own. None if the number is unknown."""
        if (cards := node.cards.count()) is None and not dra_cards:
            return None
        in_slurm = sum(self.holding(pod).gpus for pod in self._slurm_pods[node.name])
        return max(0.0, round(max(cards or 0, dra_cards) - float(in_slurm), 6))

    def _most_on_any_node(self, pod: Pod) -> float:
        """The size of a shared GPU depends on the node, which a waiting pod does not have yet."""
        if (request := repr((pod.devices, pod.annotations))) not in self._requests:
            fitting = (node.cards for node in self._nodes.values() if node.cards.offers(pod.devices))
            self._requests[request] = max((each.held(pod.devices, pod.annotations)[0] for each in fitting), default=0)
        return self._requests[request]

    def _claims_of(self, pod: Pod) -> list[ResourceClaim]:
        return [self._claims[name] for name in pod.claims if name in self._claims]

    def _given(self, pod: Pod) -> set[str]:
        return {key for claim in self._claims_of(pod) for key in claim.given or ()} if pod.node else set()

    def _sharers(self, key: str, pod: Pod) -> int:
        """How many pods use the device now, or did at this pod's end."""
        others = [other for other in self._users[key] if other.uid != pod.uid]
        if not pod.ending:
            return 1 + sum(not other.ending for other in others)
        end = pod.ending.time
        return 1 + sum((each.bound or 0) < end and (not each.ending or each.ending.time >= end) for each in others)
