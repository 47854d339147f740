"""Follows a Redfish service's links. Any part of a document may be missing, null or of another type."""

from http import HTTPStatus
from typing import Any

import msgspec

from stallscope_collector.machine import Machine
from stallscope_collector.machine.redfish import Service
from stallscope_collector.sources import Unreadable

MOST_MEMBERS = 1000
MOST_PAGES = 40

Document = dict[str, Any]


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: Any, *keys: str) -> str:
    return found if isinstance(found := dig(value, *keys), str) else ""


def link(value: Any, *keys: str) -> str:
    return text(value, *keys, "@odata.id")


def listed(value: Any, *keys: str) -> list[Document]:
    return [each for each in found if isinstance(each, dict)] if isinstance(found := dig(value, *keys), list) else []


def last_part(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def identity(document: Document) -> str:
    return text(document, "Id") or last_part(link(document))


def status(document: Document) -> str:
    if text(document, "Status", "State") == "Absent":
        return "absent"
    health = text(document, "Status", "Health").lower()
    return health if health in ("ok", "warning", "critical") else "unknown"


class Crawler:
    """Fetches documents for one poll. Those that only hold links are `cached`, so later polls ask for few."""

    def __init__(self, service: Service, machine: Machine, cache: dict[str, Document]) -> None:
        self._service = service
        self._machine = machine
        self._cache = cache
        self._fresh: dict[str, Document] = {}
        self._unreadable: dict[str, str] = {}
        self.damaged = 0

    async def fresh(self, path: str) -> Document:
        """Empty if the link leads nowhere, which is common."""
        if path and path not in self._fresh and self._cache.get(path) != {}:
            reply = await self._service.get(self._machine, path)
            self._fresh[path] = reply.body or {}
            if reply.status == HTTPStatus.OK and reply.body is None:
                self._unreadable[path] = "not a JSON object"
                self.damaged += 1
            elif reply.status == HTTPStatus.MISDIRECTED_REQUEST:
                self._unreadable[path] = "it leads to another host or in a circle, and is not followed"
            elif reply.status not in (HTTPStatus.OK, HTTPStatus.NOT_FOUND):
                self._unreadable[path] = f"HTTP {reply.status}"
        return self._fresh.get(path, {})

    async def cached(self, path: str) -> Document:
        if path in self._cache:
            return self._cache[path]
        document = await self.fresh(path)
        if path not in self._unreadable:
            self._cache[path] = document
        return document

    async def listing(self, path: str, *, fresh: bool = False) -> list[Document]:
        """The members on all pages of a collection. Each is a link, unless the service puts it inline."""
        members: dict[str, Document] = {}
        for _ in range(MOST_PAGES):
            page, before = await (self.fresh if fresh else self.cached)(path), len(members)
            members |= {link(each) or identity(each): each for each in listed(page, "Members")}
            if len(members) in (before, page.get("Members@odata.count")):
                break
            path = text(page, "Members@odata.nextLink")
        return list(members.values())[:MOST_MEMBERS]

    async def members(self, path: str, *, fresh: bool = True) -> list[Document]:
        """A member that cannot be read stays a bare link, so that it shows as unknown."""
        members = await self.listing(path)
        if fresh and any(len(each) > 1 for each in members):
            members = await self.listing(path, fresh=True)
        return [await self.resolve(each, fresh=fresh) for each in members]

    async def resolve(self, member: Document, *, fresh: bool = True) -> Document:
        return member if len(member) > 1 else await (self.fresh if fresh else self.cached)(link(member)) or member

    def number(self, document: Any, *keys: str, times: float = 1) -> int | None:
        """A part that is absent or switched off may still show a number, usually 0."""
        value = dig(document, *keys)
        if value is None or text(document, "Status", "State") in ("Absent", "Disabled", "UnavailableOffline"):
            return None
        try:
            return round(msgspec.convert(value, float, strict=False) * times)  # Some vendors put numbers in quotes.
        except (ValueError, OverflowError):
            self.damaged += 1
            return None

    def unreadable(self) -> set[Unreadable]:
        return {Unreadable(f"{path} ({reason})") for path, reason in self._unreadable.items()}
