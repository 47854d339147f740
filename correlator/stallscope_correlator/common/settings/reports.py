"""The settings of reports: prices, targets and ratings."""

from typing import Annotated

import msgspec

Price = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Factor = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Rating = Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class ReportSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.reports]`."""

    prices: dict[str, Price] = {}
    """For one GPU-hour, by words of the model's name. `*` is every other model."""
    partition_factors: dict[str, Factor] = {}
    qos_factors: dict[str, Factor] = {}
    """Each multiplies what is charged for the jobs of a partition or a QOS."""
    currency: Annotated[str, msgspec.Meta(max_length=10)] = ""
    pue: Annotated[float, msgspec.Meta(ge=1, le=10)] = 1.0
    goodput_target_pct: Annotated[float, msgspec.Meta(gt=1, le=100)] = 90.0
    mount_gb_per_s: dict[str, Rating] = {}
    """What each file system is built to carry, by its name or its mount point."""
