import msgspec


class TopologySettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.topology]`."""
