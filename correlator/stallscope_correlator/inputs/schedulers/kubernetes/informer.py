"""Keeps a local copy of all Kubernetes objects of one kind, by list and watch."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from stallscope_correlator.inputs.schedulers import SchedulerError
from stallscope_correlator.inputs.schedulers.kubernetes.api import Api, ApiRefusedError
from stallscope_correlator.inputs.schedulers.kubernetes.objects import ApiObject

PAGE_SIZE = 500
WATCH_S = 60
CATCH_UP_S = 1
ABSENT_FOR_S = 300
NOT_FOUND, EXPIRED = 404, 410

Sent = TypeVar("Sent", bound=ApiObject)
Kept = TypeVar("Kept")


class _Page(msgspec.Struct):
    metadata: dict[str, object]
    items: list[msgspec.Raw]


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


@dataclass(frozen=True)
class ResourceKind(Generic[Sent, Kept]):
    paths: tuple[str, ...]
    """One for each version of the API, the newest first."""
    sent: type[Sent]
    keep: Callable[[Sent, Kept | None, bool], Kept | None]
    """From an object, what was kept of it before and whether it was deleted: what to keep now, if anything."""
    optional: bool = False


class Informer(Generic[Sent, Kept]):
    def __init__(self, kind: ResourceKind[Sent, Kept], page_size: int = PAGE_SIZE) -> None:
        self._kind = kind
        self._page_size = page_size
        self._decoder = msgspec.json.Decoder(kind.sent)
        self._present: dict[str, Kept] = {}
        self._departed: dict[str, Kept] = {}
        self._path = self._version = ""
        self.trouble = ""
        """Why the copy is out of date."""
        self.settled = asyncio.Event()
        """Set when the copy is current, or `trouble` says why not."""

    def drain(self) -> tuple[dict[str, Kept], dict[str, Kept]]:
        """By UID: the objects that exist, and those that have gone since the last call."""
        departed, self._departed = self._departed, {}
        return dict(self._present), departed

    async def run(self, connect: Callable[[], AbstractAsyncContextManager[Api]], retry_s: float) -> None:
        while True:
            try:
                async with connect() as api:
                    await self._follow(api)
            except SchedulerError as error:
                self.trouble = str(error)
            except Exception as error:
                self.trouble = f"{self._kind.paths[0]} cannot be read: {type(error).__name__}: {error}"
            self.settled.set()
            await asyncio.sleep(retry_s)

    async def _follow(self, api: Api) -> None:
        if self._version:
            # What was missed is replayed first. Until then, a pod that has gone would seem to run.
            await self._watch(api, CATCH_UP_S)
        while True:
            if not self._version:
                await self._list_newest(api)
            self.trouble = ""
            self.settled.set()
            if self._version:
                # The sleep keeps a server that ends each watch at once from being flooded.
                await asyncio.gather(self._watch(api, WATCH_S), asyncio.sleep(1))
            else:
                await asyncio.sleep(ABSENT_FOR_S)

    async def _list_newest(self, api: Api) -> None:
        for path in self._kind.paths:
            self._path = path
            try:
                await self._list(api)
                break
            except ApiRefusedError as error:
                if error.status != NOT_FOUND or not self._kind.optional:
                    raise

    async def _list(self, api: Api) -> None:
        listed, more = set(), ""
        while True:
            async with api.get(self._path, {"limit": str(self._page_size), "continue": more}) as response:
                page = msgspec.json.decode(await response.aread(), type=_Page)
            for sent in map(self._decoder.decode, page.items):
                listed.add(sent.metadata.uid)
                self._take(sent, deleted=False)
            if not (more := str(page.metadata.get("continue", ""))):
                break
        self._departed |= {uid: self._present.pop(uid) for uid in self._present.keys() - listed}
        self._version = str(page.metadata["resourceVersion"])

    async def _watch(self, api: Api, lasts_s: int) -> None:
        """Forgets the version if the server cannot continue from it."""
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(lasts_s)}
        try:
            async with api.get(self._path, query | {"resourceVersion": self._version}, lasts_s) as response:
                unread = b""
                # Not `aiter_lines`, which also splits at Unicode's line breaks inside a string.
                async for chunk in response.aiter_bytes():
                    *lines, unread = (unread + chunk).split(b"\n")
                    for line in lines:
                        self._apply(msgspec.json.decode(line, type=_Event))
        except ApiRefusedError as error:
            if error.status not in (EXPIRED, NOT_FOUND):
                raise
            self._expire()

    def _apply(self, event: _Event) -> None:
        if event.type == "ERROR":
            self._expire()
        elif event.type == "BOOKMARK":
            self._version = msgspec.json.decode(event.object, type=ApiObject).metadata.resource_version
        else:
            sent = self._decoder.decode(event.object)
            self._take(sent, deleted=event.type == "DELETED")
            self._version = sent.metadata.resource_version

    def _expire(self) -> None:
        self._version = ""
        if not self.trouble:
            self.settled.clear()

    def _take(self, sent: Sent, deleted: bool) -> None:
        uid = sent.metadata.uid
        kept = self._kind.keep(sent, self._present.pop(uid, None), deleted)
        if kept is not None:
            (self._departed if deleted else self._present)[uid] = kept
