"""Reads the health of a server's drives."""

from stallscope_collector.sources import AsyncReadings
from stallscope_collector.sources.facility.redfish.crawler import (
    Crawler,
    Document,
    identity,
    link,
    listed,
    status,
    text,
)
from stallscope_collector.sources.facility.redfish.target import RedfishTarget
from stallscope_collector.tables.facility import Drive

MOST_SYSTEMS = 4
MOST_DRIVES = 64


async def drives(crawler: Crawler, target: RedfishTarget, root: Document) -> AsyncReadings:
    """Each drive costs a request, so it is asked only where its controller's summary is not OK."""
    for system in (await crawler.listing(link(root, "Systems")))[:MOST_SYSTEMS]:
        for storage in await crawler.members(link(await crawler.cached(link(system)), "Storage")):
            all_ok = text(storage, "Status", "HealthRollup") == "OK"
            for drive in listed(storage, "Drives")[:MOST_DRIVES]:
                yield Drive(
                    target=target.name,
                    host=target.host,
                    drive=f"{identity(storage)}/{identity(drive)}",
                    status="ok" if all_ok else _status(await crawler.resolve(drive)),
                )


def _status(drive: Document) -> str:
    found = status(drive)
    return "warning" if drive.get("FailurePredicted") is True and found in ("ok", "unknown") else found
