"""Finds a server's hardware event log, and reads its newest entries."""

from contextlib import suppress
from datetime import UTC, datetime

from stallscope_collector.sources.facility.bmc import NEWEST_ENTRIES, LogEntry
from stallscope_collector.sources.facility.redfish.crawler import Crawler, Document, identity, link, listed, text

LOGS = ("sel", "iml", "eventlog", "log1")  # Best first. Others hold logins, boot codes and debugging.
MOST_OWNERS = 4
SEVERITIES = {"Warning": "warning", "Critical": "critical"}


async def find(crawler: Crawler, root: Document) -> str:
    """The path of its entries, if it has one."""
    services: dict[str, Document] = {}
    for owners in ("Systems", "Managers"):
        for owner in (await crawler.listing(link(root, owners)))[:MOST_OWNERS]:
            for each in await crawler.listing(link(await crawler.cached(link(owner)), "LogServices")):
                services.setdefault(identity(each).lower(), each)
    best = next((services[name] for name in LOGS if name in services), {})
    return link(await crawler.cached(link(best)), "Entries")


async def newest(crawler: Crawler, path: str) -> list[LogEntry] | None:
    """Oldest first, or None if unreadable. A log may hold thousands, in either order, so only one end is read."""
    if not (page := await crawler.fresh(path)):
        return None
    members, count = listed(page, "Members"), page.get("Members@odata.count")
    if members and _rank(members[0]) > _rank(members[-1]):
        members.reverse()
    elif page.get("Members@odata.nextLink") and isinstance(count, int) and count > len(members):
        if not (members := await crawler.listing(f"{path}?$skip={max(count - NEWEST_ENTRIES, 0)}", fresh=True)):
            return None
    elif page.get("Members@odata.nextLink"):
        members = await crawler.listing(path, fresh=True)
    entries = [await crawler.resolve(each) for each in members[-NEWEST_ENTRIES:]]
    return [_entry(each) for each in entries if len(each) > 1]


def _rank(entry: Document) -> tuple[int, str]:
    """Ids count upwards, even when the clock is set back."""
    return len(identity(entry)), identity(entry)


def _entry(entry: Document) -> LogEntry:
    created, time = text(entry, "Created"), None
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(created)
        time = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    message = text(entry, "Message") or text(entry, "MessageId") or text(entry, "Name")
    return LogEntry(
        f"{identity(entry)} {created}"[:100], time, SEVERITIES.get(text(entry, "Severity"), "info"), message
    )
