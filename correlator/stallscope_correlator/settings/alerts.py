import msgspec


class AlertSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.alerts]`."""
