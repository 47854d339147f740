"""The settings that Slurm and Kubernetes clusters share."""

from typing import Annotated

import msgspec


class ClusterSettings(msgspec.Struct, frozen=True, kw_only=True):
    cluster: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    period_s: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = 15
