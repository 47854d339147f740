"""The settings of which topology files are read, and how often."""

from pathlib import Path
from typing import Annotated

import msgspec


class TopologySettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.topology]`."""

    files: tuple[Path, ...] = ()
    period_s: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = 30
