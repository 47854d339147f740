"""The agent's settings: the `[agent]` section of the configuration."""

import socket
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
import platformdirs

from stallscope_collector.address import Address
from stallscope_collector.schema import Name


class AgentSecurity(msgspec.Struct, frozen=True, kw_only=True):
    """`[agent.security]`: how it logs in, and who may read its metrics."""

    token_file: Path | None = None
    ca_file: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    metrics_token_file: Path | None = None

    def __post_init__(self) -> None:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("give both `certificate` and `key`, or neither")


class AgentSettings(msgspec.Struct, frozen=True):
    """The `[agent]` section. docs/configuration.md describes each key."""

    correlator: str = "http://127.0.0.1:9750"
    node: Name = msgspec.field(default_factory=socket.gethostname)
    spool: Path = msgspec.field(default_factory=lambda: platformdirs.user_state_path("stallscope") / "spool")
    spool_limit_mib: Annotated[int, msgspec.Meta(ge=1)] = 1024
    listen: str = "127.0.0.1:9751"
    insecure: bool = False
    sources: dict[str, Any] = {}
    """Each source checks its own table."""
    security: AgentSecurity = AgentSecurity()

    def __post_init__(self) -> None:
        if set(self.correlator) & set("@?#"):  # It is logged, and paths are appended to it.
            raise ValueError("`correlator` must not hold a user name, password, query or fragment")
        if not _is_url(self.correlator):
            raise ValueError("`correlator` must be a URL, such as http://127.0.0.1:9750")

    @property
    def exposes_token(self) -> bool:
        url = urlsplit(self.correlator)
        is_private = url.scheme == "https" or Address(url.hostname or "", 0).is_loopback
        return self.security.token_file is not None and not is_private


def _is_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool((url.hostname or "").encode("idna")) and url.port != 0
    except ValueError:  # Its message quotes the text.
        return False
