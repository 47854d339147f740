import msgspec


class ReportSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.reports]`."""
