"""The settings of one Kubernetes cluster."""

from pathlib import Path
from typing import Literal

import msgspec

from stallscope_correlator.common.settings.cluster import ClusterSettings

LabelledPart = Literal["leaf", "spine", "core", "block", "rack", "cooling_loop"]


class KubernetesSettings(ClusterSettings, frozen=True, kw_only=True):
    """One `[[correlator.kubernetes]]`."""

    kubeconfig: Path | None = None
    """Without one, the service account of the pod that the correlator runs in."""
    context: str | None = None
    team_label: str | None = None
    owner_label: str | None = None
    topology_labels: dict[LabelledPart, str] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.context and not self.kubeconfig:
            raise ValueError("`context` needs `kubeconfig`")
