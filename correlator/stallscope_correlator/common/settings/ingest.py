"""The limits on what agents may send."""

from typing import Annotated

import msgspec

MOST_NODES_EVER = 16_384


class IngestSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.ingest]`"""

    most_nodes: Annotated[int, msgspec.Meta(ge=1, le=MOST_NODES_EVER)] = 8192
    node_mib_per_s: Annotated[float, msgspec.Meta(ge=0.01, le=1024)] = 2
    backfill_mib: Annotated[float, msgspec.Meta(gt=0, le=1024)] = 12
