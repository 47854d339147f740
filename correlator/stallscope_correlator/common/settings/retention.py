"""The settings of how long data is kept, and how much disk it may take."""

import math
from typing import Annotated

import msgspec

Positive = Annotated[float, msgspec.Meta(gt=0)]


class RetentionSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.retention]`. `inf` is for ever."""

    raw_days: Positive = 14
    minute_days: Positive = 397
    hour_days: Positive = math.inf
    incident_margin_s: Annotated[int, msgspec.Meta(ge=0, le=86_400)] = 600
    disk_budget_gib: Positive = math.inf

    def __post_init__(self) -> None:
        if not self.raw_days <= self.minute_days <= self.hour_days:
            raise ValueError(
                f"raw_days ({self.raw_days:g}), minute_days ({self.minute_days:g}) and hour_days ({self.hour_days:g}) "
                "must each be at least the one before"
            )
