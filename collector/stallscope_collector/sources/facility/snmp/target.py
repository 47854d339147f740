"""The inventory's settings and the credentials for an SNMP target."""

import errno
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import msgspec

from stallscope_collector.machine.snmp_access import AUTHENTICATION, PRIVACY, Access, Agent
from stallscope_collector.schema import Row
from stallscope_collector.sources.facility.conversion import match_name
from stallscope_collector.sources.facility.target import Target, read_credentials
from stallscope_collector.tables.facility import Circuit, Ups

PORT = 161
SHORTEST_KEY = 8
Amps = Annotated[float, msgspec.Meta(gt=0, le=10_000)]


class _Credentials(msgspec.Struct):
    community: str | None = None
    username: str | None = None
    auth_key: str | None = None
    privacy_key: str | None = None


class SnmpTarget(Target, frozen=True, kw_only=True):
    credentials: Path
    timeout_s: Annotated[int, msgspec.Meta(ge=1, le=600)] = 10
    """For one request, which is sent once more halfway."""
    auth_protocol: str = "sha"
    privacy_protocol: str = "aes"
    context: Annotated[str, msgspec.Meta(pattern=r"^[ -~]{0,32}$")] = ""
    profile: str | None = None
    profiles: Path | None = None
    """A folder of the user's own profiles."""
    rated_a: Amps | None = None
    """Of each feed and phase. Like the next two, it counts where the device gives no rating."""
    breaker_rated_a: Amps | None = None
    rated_w: Annotated[int, msgspec.Meta(gt=0, le=10**8)] | None = None

    def __post_init__(self) -> None:
        self.agent()
        self._protocols()

    def agent(self) -> Agent:
        bare_ipv6 = self.address.count(":") > 1 and "[" not in self.address
        try:
            parts = urlsplit(f"//[{self.address}]" if bare_ipv6 else f"//{self.address}")
            if parts.hostname and parts.username is None and not parts.path and parts.port != 0:
                return Agent(parts.hostname, parts.port or PORT, self.timeout_s, self.context)
        except ValueError:
            pass
        raise ValueError("write `address` as HOST or HOST:PORT")

    def access(self) -> Access:
        """Call it only from a `live` callback."""
        given = read_credentials(self.credentials, _Credentials)
        keys = [key for key in (given.auth_key, given.privacy_key) if key is not None]
        if bool(given.community) == bool(given.username) or (given.community and keys):
            problem = "need either `community` for v2c, or `username` and its keys for v3"
        elif given.privacy_key and not given.auth_key:
            problem = "need an `auth_key` beside the `privacy_key`"
        elif any(len(key.encode()) < SHORTEST_KEY for key in keys):
            problem = f"hold a key of fewer than {SHORTEST_KEY} characters, which SNMP does not allow"
        else:
            return Access(
                given.community or None, given.username, given.auth_key, given.privacy_key, *self._protocols()
            )
        raise OSError(errno.EINVAL, f"the credentials in {self.credentials} {problem}")

    def add_ratings(self, row: Row) -> None:
        if isinstance(row, Circuit) and row.kind != "outlet":
            amps = self.breaker_rated_a if row.kind == "breaker" else self.rated_a
            row.rated_ma = row.rated_ma or (round(amps * 1000) if amps else None)
        if isinstance(row, Ups) or (isinstance(row, Circuit) and row.kind == "feed"):
            row.rated_w = row.rated_w or self.rated_w

    def _protocols(self) -> tuple[str, str]:
        authentication, privacy = (
            each.lower().replace("-", "") for each in (self.auth_protocol, self.privacy_protocol)
        )
        return (
            match_name("sha" if authentication == "sha1" else authentication, AUTHENTICATION, "auth_protocol"),
            match_name("aes" if privacy == "aes128" else privacy, PRIVACY, "privacy_protocol"),
        )
