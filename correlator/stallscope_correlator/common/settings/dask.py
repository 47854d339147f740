"""The settings of the connection to a Dask scheduler."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import msgspec

from stallscope_collector.address import Address


class DaskSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.dask]`"""

    scheduler: str | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    insecure: bool = False
    live_from_nodes: Annotated[int, msgspec.Meta(ge=0)] = 4096

    def __post_init__(self) -> None:
        if self.scheduler is None:
            return
        address, files = urlsplit(self.scheduler), (self.ca_file, self.cert_file, self.key_file)
        if address.scheme not in ("tls", "tcp") or not address.hostname or not address.port:
            raise ValueError(f"scheduler must be like tls://HOST:8786, not {self.scheduler!r}")
        if address.scheme == "tls" and not all(files):
            raise ValueError("a tls:// scheduler needs ca_file, cert_file and key_file")
        if address.scheme == "tcp" and any(files):
            raise ValueError("a tcp:// scheduler uses no certificates: write tls://")
        if address.scheme == "tcp" and not (self.insecure or Address(address.hostname, address.port).is_loopback):
            raise ValueError(
                "whoever can reach a tcp:// scheduler can run code in this process: use tls://, or set insecure = true"
            )
