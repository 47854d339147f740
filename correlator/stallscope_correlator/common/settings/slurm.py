"""The settings of a Slurm cluster that is followed."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import msgspec

from stallscope_correlator.common.settings.cluster import ClusterSettings


class SlurmSettings(ClusterSettings, frozen=True, kw_only=True):
    """One `[[correlator.slurm]]`. With a `url` it asks slurmrestd, and otherwise runs Slurm's commands."""

    accounting: bool = True
    timeout_s: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 60
    json: bool = True
    commands: Path | None = None
    slurm_conf: Path | None = None
    url: str | None = None
    token_file: Path | None = None
    user: Annotated[str, msgspec.Meta(pattern=r"^[!-~]+\Z")] | None = None
    ca_file: Path | None = None
    api_version: Annotated[str, msgspec.Meta(pattern=r"^v0\.0\.\d+\Z")] | None = None

    def __post_init__(self) -> None:
        if self.url is None:
            self._refuse("token_file", "user", "ca_file", "api_version", because="needs a `url`")
            return
        self._refuse("commands", "slurm_conf", because="is not used with a `url`")
        url = urlsplit(self.url)
        if "@" in url.netloc or url.query:
            raise ValueError("`url` must hold no login or query: use `token_file`")
        if not (url.path if url.scheme == "unix" else url.scheme in ("http", "https") and url.hostname):
            raise ValueError("`url` must be like `https://HOST:6820` or `unix:/run/slurmrestd.sock`")

    def _refuse(self, *keys: str, because: str) -> None:
        for key in keys:
            if getattr(self, key) is not None:
                raise ValueError(f"`{key}` {because}")
