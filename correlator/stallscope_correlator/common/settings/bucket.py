"""The settings of the S3 bucket."""

import re
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import msgspec

FOLDER_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.=-]*"
_URL = re.compile(rf"s3://{FOLDER_NAME}(/{FOLDER_NAME})*/?")


class BucketSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.bucket]`"""

    url: str | None = None
    fleet: str | None = None
    endpoint: str | None = None
    region: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?\Z")] | None = None
    credentials_file: Path | None = None
    local_days: Annotated[float, msgspec.Meta(ge=0.1)] = 2
    takeover_after_s: Annotated[float, msgspec.Meta(ge=1, le=3600)] = 30

    def __post_init__(self) -> None:
        for key in ("url", "fleet"):
            if (url := getattr(self, key)) is not None and not _URL.fullmatch(url):
                raise ValueError(f"`{key}` must be like `s3://BUCKET/PREFIX`, in letters, digits and `_.=-`")
        if self.endpoint is not None:
            endpoint = urlsplit(self.endpoint)
            if "@" in endpoint.netloc or endpoint.query:
                raise ValueError("`endpoint` must hold no login or query: use `credentials_file`")
            if endpoint.scheme not in ("http", "https") or not endpoint.hostname or endpoint.port == 0:
                raise ValueError("`endpoint` must be like `https://HOST:PORT`")
