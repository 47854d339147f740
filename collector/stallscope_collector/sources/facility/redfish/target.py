"""The inventory's settings for a Redfish target."""

from pathlib import Path
from urllib.parse import urlsplit

from stallscope_collector.sources.facility.target import Target


class RedfishTarget(Target, frozen=True, kw_only=True):
    verify_tls: bool = True
    ca_file: Path | None = None
    chassis: str | None = None
    """The id of the chassis that is the whole server."""
    power_sensor: str | None = None
    inlet_sensor: str | None = None
    """Each is a sensor's id in that chassis, or its path. The inlet may also be a name under `Thermal`."""
    event_log: bool = True

    def __post_init__(self) -> None:
        try:
            url = urlsplit(self.origin)
            plain = self.origin == f"https://{url.netloc}" and not set(url.netloc) & set("@ {}")
            if plain and (url.hostname or "").encode("idna") and url.port != 0:
                return
        except ValueError:  # Its message quotes the address.
            pass
        raise ValueError("`address` must be HOST or HOST:PORT, with no user or path; only HTTPS is spoken")

    @property
    def origin(self) -> str:
        return "https://" + self.address.lower().removeprefix("https://").rstrip("/")
