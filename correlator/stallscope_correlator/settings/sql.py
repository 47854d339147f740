import msgspec


class SqlSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.sql]`."""
