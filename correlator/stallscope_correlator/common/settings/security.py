"""The settings of credentials, TLS and who is admitted."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

USERS, SERVER = "users", "server.pem"


class SecuritySettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.security]`"""

    credentials: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    proxy_header: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_-]+\Z")] = "X-Forwarded-User"
    proxy_role: Literal["reader", "owner"] = "reader"
    """Of a person whom a proxy names, and who is not among the users."""
    proxy_teams_header: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_-]*\Z")] = ""
    local_accounts: tuple[str, ...] = ()
    """Besides its own and root, who may use a loopback port that has no credentials. `*` is everyone."""
    max_connections: Annotated[int, msgspec.Meta(ge=1, le=10**6)] = 8192

    def __post_init__(self) -> None:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("give both `certificate` and `key`, or neither")

    @property
    def users(self) -> Path | None:
        return self.credentials and self.credentials / USERS

    @property
    def tls_files(self) -> tuple[Path, Path] | None:
        """The certificate and its key."""
        if self.certificate and self.key:
            return self.certificate, self.key
        if self.credentials and (both := self.credentials / SERVER).exists():
            return both, both
        return None
