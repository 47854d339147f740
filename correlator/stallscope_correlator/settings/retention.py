import msgspec


class RetentionSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.retention]`."""
