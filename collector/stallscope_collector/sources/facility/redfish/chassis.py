"""Finds the Redfish chassis that is the whole server, and names the sensors of platforms that need it."""

from typing import NamedTuple

from stallscope_collector.sources import SourceError
from stallscope_collector.sources.facility.redfish.crawler import Crawler, Document, identity, link, listed, text

PARTS = ("Component", "Module", "Zone", "Card", "StorageEnclosure")


class ChassisProfile(NamedTuple):
    power_sensor: str | None = None
    inlet_sensor: str | None = None


# By the id of the chassis that is the whole server. HPE's and Supermicro's need no help.
PROFILES = {
    "System.Embedded.1": ChassisProfile(),  # Dell
    "DGX": ChassisProfile("PWR_SYSTEM", "TEMP_AMBIENT"),
    "Chassis_0": ChassisProfile(),  # GB200 NVL
}


async def find_chassis(crawler: Crawler, root: Document, wanted: str | None) -> Document:
    """Chassis nest, and the first is often not the server. Empty if the service is not a server's."""
    if not (wanted or link(root, "Systems")):
        return {}
    members = {identity(each): each for each in await crawler.listing(link(root, "Chassis"))}
    if wanted and wanted not in members:
        raise SourceError(f"it has no `chassis` {wanted}, only {', '.join(members) or 'none'}")
    if name := wanted or next((name for name in PROFILES if name in members), None):
        return await crawler.cached(link(members[name]))
    fallback: Document = {}
    for member in members.values():
        chassis = await crawler.cached(link(member))
        if text(chassis, "ChassisType") not in PARTS:
            if listed(chassis, "Links", "ComputerSystems"):
                return chassis
            if text(chassis, "ChassisType") != "Shelf" and (link(chassis, "Power") or link(chassis, "Thermal")):
                fallback = fallback or chassis
    return fallback


def sensor_path(chassis: Document, sensor: str) -> str:
    return sensor if sensor.startswith("/") else f"{link(chassis).rstrip('/')}/Sensors/{sensor}"
