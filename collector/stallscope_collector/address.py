"""Parses the HOST:PORT on which a server listens, and refuses one that is open to other machines without security."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

from stallscope_collector.errors import UserError


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


def listening_address(text: str, *, insecure: bool, advice: str = "") -> Address:
    """`advice` is a sentence on how to secure it."""
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname is None or parts.port is None:
            raise ValueError(text)
    except ValueError:
        raise UserError(f"cannot listen on {text!r}: write HOST:PORT, such as 127.0.0.1:9750") from None
    address = Address(parts.hostname, parts.port)
    if not (address.is_loopback or insecure):
        raise UserError(
            f"{address} is open to other machines, without encryption or credentials. {advice}"
            "On a network that you trust, allow that with --insecure or `insecure = true`."
        )
    return address
