"""Which node a series is about, and which job held the GPU."""

import re
from collections import defaultdict
from collections.abc import Iterable

from stallscope_collector.sources.gpu.exporter import slurm_workloads
from stallscope_correlator.common.node_names import may_be_same
from stallscope_correlator.inputs.importing.prometheus.series import Labels

ADDED_BY_THE_SITE = ("node", "kubernetes_node")
TOLD_BY_THE_EXPORTER = ("nodename", "Hostname", "hostname")
POD_LABELS = (("exported_namespace", "exported_pod"), ("pod_namespace", "pod_name"), ("namespace", "pod"))
_EXPORTERS_OWN = re.compile(r".*(dcgm|node)-exporter.*|[0-9a-f]{12}|localhost")
"""In a container, an exporter takes its pod's name or its container's id for the host's."""


class NodeNames:
    def __init__(self, label: str | None, introductions: Iterable[Labels]) -> None:
        """Some series tell the name at their address, which then holds for the other exporter there too."""
        self._label = label
        names = defaultdict(set)
        for labels in introductions:
            if name := _stated(labels):
                names[_address(labels)].add(name)
        self._at = {address: min(found, key=len) for address, found in names.items() if _one_host(found)}

    def of(self, labels: Labels) -> str:
        if self._label and (name := labels.get(self._label)):
            return _without_port(name)
        return _stated(labels) or self._at.get(_address(labels)) or _address(labels)


def holder(labels: Labels) -> str | None:
    """Slurm's id, or `NAMESPACE/POD`. Prometheus labels a free GPU with the exporter's own pod."""
    for workload in slurm_workloads([labels.get("hpc_job", "")]):
        return workload.rpartition("_")[2]
    pods = (f"{labels.get(namespace, '')}/{labels[pod]}" for namespace, pod in POD_LABELS if labels.get(pod))
    return next((pod for pod in pods if not _EXPORTERS_OWN.fullmatch(pod)), None)


def _stated(labels: Labels) -> str | None:
    names = filter(None, map(labels.get, (*ADDED_BY_THE_SITE, *TOLD_BY_THE_EXPORTER)))
    return next((_without_port(name) for name in names if not _EXPORTERS_OWN.fullmatch(name)), None)


def _one_host(names: set[str]) -> bool:
    return all(may_be_same(name, max(names, key=len)) for name in names)


def _address(labels: Labels) -> str:
    return _without_port(labels.get("instance", ""))


def _without_port(name: str) -> str:
    return re.sub(r"^(?:\[(.*)\]|([^:]*)):\d+$", r"\1\2", name)
