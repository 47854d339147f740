"""The settings of a Prometheus-compatible server that is followed, or imported from."""

import re
from pathlib import Path
from typing import Annotated

import msgspec

_PLAIN_URL = re.compile(r"https?://(\[[\da-fA-F:]+\]|[\w.-]+)(:\d{1,5})?(/[\w./~%-]*)?", re.ASCII)


class PrometheusSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.prometheus]`."""

    url: str | None = None
    selector: str = ""
    node_label: str | None = None
    scrape_interval_s: Annotated[int, msgspec.Meta(ge=1, le=300)] = 60
    delay_s: Annotated[int, msgspec.Meta(ge=0, le=20)] = 10
    history_hours: Annotated[int, msgspec.Meta(ge=0, le=24 * 366)] = 24
    token_file: Path | None = None
    user: str | None = None
    password_file: Path | None = None
    tenant: str | None = None
    ca_file: Path | None = None

    def __post_init__(self) -> None:
        if self.url is not None and not _PLAIN_URL.fullmatch(self.url):
            raise ValueError("the URL must be like http://HOST:PORT/PATH, with no user name, password or query")
        if self.tenant and not (self.tenant.isascii() and self.tenant.isprintable()):
            raise ValueError("the tenant holds characters that no tenant has")
        if self.node_label is not None and not re.fullmatch(r"[a-zA-Z_]\w*", self.node_label, re.ASCII):
            raise ValueError("the node label must be the name of a label, such as `instance`")
        if bool(self.user) != bool(self.password_file) or (self.user and self.token_file):
            raise ValueError("give a token file, or a user with a password file")

    @property
    def base_url(self) -> str:
        """Without the path of a query or of the server's own page, which people often copy too."""
        return re.sub(r"(/api/v1(/query(_range)?)?|/graph|/query)?/*$", "", self.url or "")

    @property
    def matchers(self) -> str:
        return self.selector.strip().removeprefix("{").removesuffix("}")
