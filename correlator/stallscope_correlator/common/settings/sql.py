"""The settings of the SQL port."""

from pathlib import Path
from typing import Annotated

import msgspec


class SqlSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.sql]`: the PostgreSQL port, which is off unless `listen` is set."""

    listen: str | None = None
    certificate: Path | None = None
    key: Path | None = None
    users: Path | None = None
    insecure: bool = False
    workers: Annotated[int, msgspec.Meta(ge=1, le=64)] = 4
    threads: Annotated[int, msgspec.Meta(ge=1, le=256)] = 2
    memory_mb: Annotated[int, msgspec.Meta(ge=256, le=2**24)] = 2048
    timeout_s: Annotated[float, msgspec.Meta(ge=0.1, le=240)] = 60
    """Its maximum is below the time for which the store keeps a replaced file for its readers."""
    max_rows: Annotated[int, msgspec.Meta(ge=1, le=10**12)] = 1_000_000
    max_connections: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 100
    login_timeout_s: Annotated[float, msgspec.Meta(ge=0.1, le=600)] = 10

    def __post_init__(self) -> None:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("give both `certificate` and `key`, or neither")
