"""Works out from its labels which node a series is about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from stallscope_correlator.common.node_names import may_be_same
from stallscope_correlator.inputs.prometheus.exporters.workloads import EXPORTERS_OWN

Labels = Mapping[str, str]
ADDED_BY_THE_SITE = ("node", "kubernetes_node")
TOLD_BY_THE_EXPORTER = ("nodename", "Hostname", "hostname")
LABELS = ("instance", *ADDED_BY_THE_SITE, *TOLD_BY_THE_EXPORTER)
_OF_A_CONTAINER = re.compile(rf"{EXPORTERS_OWN}|[0-9a-f]{{12}}|localhost")
"""In a container, an exporter takes its pod's name or its container's id for the host's."""
_OF_A_BMC = re.compile(r"[-_.](bmc|ipmi|ilo|idrac)(\..*)?$", re.IGNORECASE)


class SeriesNodes:
    def __init__(self, label: str | None, targets: Iterable[Labels]) -> None:
        """A name that one exporter gives also holds for the others at its address."""
        self._label = label
        names = defaultdict(set)
        for labels in targets:
            if name := _stated(labels):
                names[_address(labels)].add(name)
        self._at = {address: min(found, key=len) for address, found in names.items() if _one_host(found)}

    def of(self, labels: Labels) -> str:
        if self._label and (name := labels.get(self._label)):
            return _without_port(name)
        return _stated(labels) or self._at.get(_address(labels)) or _OF_A_BMC.sub("", _address(labels))


def _stated(labels: Labels) -> str | None:
    names = filter(None, map(labels.get, (*ADDED_BY_THE_SITE, *TOLD_BY_THE_EXPORTER)))
    return next((_without_port(name) for name in names if not _OF_A_CONTAINER.fullmatch(name)), None)


def _one_host(names: set[str]) -> bool:
    return all(may_be_same(name, max(names, key=len)) for name in names)


def _address(labels: Labels) -> str:
    return _without_port(labels.get("instance", ""))


def _without_port(name: str) -> str:
    return re.sub(r"^(?:\[(.*)\]|([^:]*)):\d+$", r"\1\2", name)
