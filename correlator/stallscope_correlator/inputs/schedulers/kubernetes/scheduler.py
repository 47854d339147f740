"""Follows a Kubernetes cluster. Watches run in the background, so a poll sends no request to the API server."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from stallscope_correlator.common.settings.kubernetes import KubernetesSettings
from stallscope_correlator.inputs.schedulers import OpenRecords, PollResult, Scheduler, SchedulerError
from stallscope_correlator.inputs.schedulers.kubernetes import dra
from stallscope_correlator.inputs.schedulers.kubernetes.api import connected
from stallscope_correlator.inputs.schedulers.kubernetes.attempts import PodAttempts
from stallscope_correlator.inputs.schedulers.kubernetes.informer import Informer, ResourceKind
from stallscope_correlator.inputs.schedulers.kubernetes.inventory import ClusterGpus
from stallscope_correlator.inputs.schedulers.kubernetes.nodes import Node, read_node
from stallscope_correlator.inputs.schedulers.kubernetes.objects import NodeObject, PodObject
from stallscope_correlator.inputs.schedulers.kubernetes.pods import Pod, read_pod

LONGEST_RETRY_S = 10


class Kubernetes(Scheduler[KubernetesSettings]):
    kind: ClassVar = "kubernetes"

    def __init__(self, settings: KubernetesSettings, now: Callable[[], float]) -> None:
        super().__init__(settings, now)
        self._pods: Informer[PodObject, Pod] = Informer(ResourceKind(("/api/v1/pods",), PodObject, self._read_pod))
        self._nodes: Informer[NodeObject, Node] = Informer(
            ResourceKind(("/api/v1/nodes",), NodeObject, partial(read_node, settings.topology_labels))
        )
        self._slices, self._claims = Informer(dra.SLICES), Informer(dra.CLAIMS)
        self._informers: list[Informer[Any, Any]] = [self._pods, self._nodes, self._slices, self._claims]
        self._watches: list[asyncio.Task[None]] = []
        self._attempts: PodAttempts | None = None

    async def poll(self, known: OpenRecords) -> PollResult:
        await self._catch_up()
        cluster = self.settings.cluster
        pods, gone_pods = self._pods.drain()
        nodes, gone_nodes = self._nodes.drain()
        slices, _ = self._slices.drain()
        claims, gone_claims = self._claims.drain()

        def build_result() -> PollResult:
            every_pod = pods | gone_pods
            inventory = ClusterGpus(
                (gone_nodes | nodes).values(), slices.values(), (gone_claims | claims).values(), every_pod.values()
            )
            present, deleted = _without_slurm_nodes(pods), _without_slurm_nodes(gone_pods)
            self._attempts = self._attempts or PodAttempts(cluster, known, present | deleted)
            result = self._attempts.poll_result(present, deleted, inventory, known.seen_time or 0, int(self.now()))
            names = {node.name for node in nodes.values()}
            result.nodes = [state for state in inventory.node_states(cluster) if state.node in names]
            result.wiring = inventory.wiring(f"{self.kind}:{cluster}", names)
            return result

        return await asyncio.to_thread(build_result)

    async def close(self) -> None:
        for watch in self._watches:
            watch.cancel()
        await asyncio.gather(*self._watches, return_exceptions=True)

    async def _catch_up(self) -> None:
        """If any informer is out of date the poll fails, because GPUs would be miscounted."""
        if not self._watches:
            connect, retry_s = partial(connected, self.settings), min(self.settings.period_s, LONGEST_RETRY_S)
            self._watches = [asyncio.create_task(informer.run(connect, retry_s)) for informer in self._informers]
        while unsettled := [informer for informer in self._informers if not informer.settled.is_set()]:
            await unsettled[0].settled.wait()
        if troubles := dict.fromkeys(informer.trouble for informer in self._informers if informer.trouble):
            raise SchedulerError("; ".join(troubles))

    def _read_pod(self, sent: PodObject, before: Pod | None, deleted: bool) -> Pod | None:
        return read_pod(self.settings, sent, before, int(self.now()) if deleted else None)


def _without_slurm_nodes(pods: dict[str, Pod]) -> dict[str, Pod]:
    return {uid: pod for uid, pod in pods.items() if not pod.runs_slurm}


SCHEDULER = Kubernetes
