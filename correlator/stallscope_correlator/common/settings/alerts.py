"""Settings for incidents and alerts: thresholds, destinations and links."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec

Seconds = Annotated[int, msgspec.Meta(ge=0, le=30 * 86_400)]
Percent = Annotated[float, msgspec.Meta(ge=0, le=100)]

MIN_DURATION_S = {
    **dict.fromkeys(("storage", "network", "thermal", "power", "hardware", "straggler", "hang", "cpu", "memory"), 20),
    "imbalance": 120,
    "unknown": 120,
    "checkpoint": 300,
    "idle": 1800,
}
MIN_LOSS_PCT = 15.0


def check_url(key: str, url: str) -> None:
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError(f"`{key}` must hold no login or query, because it is not kept secret")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"`{key}` must be like `https://HOST:PORT`")


class DestinationSettings(msgspec.Struct, frozen=True, kw_only=True):
    """One `[[correlator.alerts.destinations]]`."""

    kind: Literal["alertmanager", "webhook", "slack"]
    url: str | None = None
    url_file: Path | None = None
    token_file: Path | None = None
    ca_file: Path | None = None
    severities: tuple[Literal["notice", "warning", "critical"], ...] = ("notice", "warning", "critical")

    def __post_init__(self) -> None:
        if self.url is not None and self.kind != "alertmanager":
            raise ValueError("a webhook's URL is a secret: put it in a file, and name that as `url_file`")
        if (self.url is None) == (self.url_file is None):
            raise ValueError("give either `url` or `url_file`" if self.kind == "alertmanager" else "give `url_file`")
        if self.url is not None:
            check_url("url", self.url)

    @property
    def name(self) -> str:
        """Fit for a log."""
        return f"{self.kind} {self.url or self.url_file}"


class AlertSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`[correlator.alerts]`."""

    destinations: tuple[DestinationSettings, ...] = ()
    public_url: str = ""
    grafana_url: str = ""
    critical_gpus: Annotated[int, msgspec.Meta(ge=1)] = 64
    critical_gpu_hours: Annotated[float, msgspec.Meta(gt=0)] = 50
    recovery_s: Annotated[int, msgspec.Meta(ge=15, le=480)] = 120
    silent_s: Annotated[int, msgspec.Meta(ge=30, le=86_400)] = 90
    repeat_s: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = 30
    health_check_max_pct: Percent = 5
    min_duration_s: dict[str, Seconds] = {}
    min_loss_pct: dict[str, Percent] = {}
    """Both by cause."""

    def __post_init__(self) -> None:
        for key in ("public_url", "grafana_url"):
            if url := getattr(self, key):
                check_url(key, url)
        for key in ("min_duration_s", "min_loss_pct"):
            by_cause = {cause.lower(): value for cause, value in getattr(self, key).items()}
            if unknown := sorted(by_cause.keys() - MIN_DURATION_S.keys()):
                raise ValueError(f"`{key}`: `{unknown[0]}` is not a cause. Known: {', '.join(sorted(MIN_DURATION_S))}")
            msgspec.structs.force_setattr(self, key, by_cause)
        names = [each.name for each in self.destinations]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"the destination {twice} is given twice")

    def shortest_s(self, cause: str) -> int:
        return self.min_duration_s.get(cause, MIN_DURATION_S.get(cause, 20))

    def least_loss(self, cause: str) -> float:
        return self.min_loss_pct.get(cause, MIN_LOSS_PCT) / 100
