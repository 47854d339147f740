"""Polls one Redfish service, and finds out by itself whether that is a BMC, PDU, power shelf or CDU."""

import functools
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from stallscope_collector.machine import Machine, redfish
from stallscope_collector.schema import Row
from stallscope_collector.sources import AsyncReadings, Interval, SharedState, SourceError, Unparsable, Unreadable
from stallscope_collector.sources.facility import bmc
from stallscope_collector.sources.facility.redfish import cooling, drives, log, power, supplies_and_fans
from stallscope_collector.sources.facility.redfish.chassis import find_chassis
from stallscope_collector.sources.facility.redfish.crawler import Crawler, Document, link
from stallscope_collector.sources.facility.redfish.server import RedfishServer
from stallscope_collector.sources.facility.redfish.target import RedfishTarget
from stallscope_collector.sources.facility.target import Login, LoginRefusedError, TargetPoller, read_credentials

ROOT = "/redfish/v1"
DETAILS_S = 60
RETRY_DEAD_LINKS_S = 300
REDISCOVER_S = 3600


class Redfish(TargetPoller[RedfishTarget]):
    protocol = "redfish"
    Keys = RedfishTarget

    def __init__(self, findings: SharedState, target: RedfishTarget) -> None:
        super().__init__(findings, target)
        login = functools.partial(_login, target.credentials) if target.credentials else None
        trust = target.verify_tls and (target.ca_file or True)
        self._service = redfish.Service(target.name, target.origin, trust, target.timeout_s, login)
        self._cache: dict[str, Document] = {}
        self._log = bmc.EventLog(findings, self.name, target.name)
        offset_s = zlib.crc32(self.name.encode())
        self._details, self._rediscover = Interval(DETAILS_S, offset_s), Interval(REDISCOVER_S, offset_s)
        self._retry_dead_links = Interval(RETRY_DEAD_LINKS_S, offset_s)
        self._unreadable_details: set[Unreadable] = set()

    async def read(self, machine: Machine, tick: int) -> AsyncReadings:
        if self._rediscover.due(tick):
            self._cache.clear()
        if self._retry_dead_links.due(tick):
            self._cache = {path: document for path, document in self._cache.items() if document}
        crawler, found = Crawler(self._service, machine, self._cache), False
        try:
            async for part in self._parts(crawler, tick):
                async for reading in part:
                    found |= isinstance(reading, Row)
                    yield reading
        except OSError as error:
            raise (LoginRefusedError if error.errno == redfish.REFUSED else SourceError)(error.strerror) from None
        except SourceError:
            self._cache.clear()
            raise
        yield Unparsable(crawler.damaged)
        for unreadable in crawler.unreadable() | self._unreadable_details:
            yield unreadable
        if not found:
            self._cache.clear()  # It may still be starting.
            unread = "".join(f"; cannot read {each.detail}" for each in sorted(crawler.unreadable()))
            raise SourceError(f"no server, PDU, power shelf or CDU is found; for a server, set `chassis`{unread}")

    async def close(self) -> None:
        await self._service.close()

    async def _parts(self, crawler: Crawler, tick: int) -> AsyncIterator[AsyncReadings]:
        target, root = self.target, await crawler.cached(ROOT)
        if chassis := await find_chassis(crawler, root, target.chassis):
            yield cooling.chassis_leaks(crawler, target, chassis)
            yield RedfishServer(crawler, target, chassis).summary()
            yield self._server_details(crawler, root, chassis, tick)
        elif link(root, "PowerEquipment") or link(root, "ThermalEquipment"):
            yield power.distribution(crawler, target, await crawler.cached(link(root, "PowerEquipment")))
            yield cooling.units(crawler, target, await crawler.cached(link(root, "ThermalEquipment")))
        else:
            for each in await crawler.members(link(root, "Chassis"), fresh=False):
                yield cooling.chassis_leaks(crawler, target, each)
                yield power.shelf(crawler, target, each)

    async def _server_details(self, crawler: Crawler, root: Document, chassis: Document, tick: int) -> AsyncReadings:
        """These can cost dozens of requests, so they are read less often."""
        if not self._details.due(tick):
            return
        unreadable_before = crawler.unreadable()
        for part in (supplies_and_fans.supplies, supplies_and_fans.fans):
            async for reading in part(crawler, self.target, chassis):
                yield reading
        if self.target.event_log and (entries := await log.newest(crawler, await log.find(crawler, root))) is not None:
            for event in self._log.new_events(entries, tick):
                yield event
        with suppress(FileNotFoundError):  # A recording from before drives were read lacks their documents.
            async for reading in drives.drives(crawler, self.target, root):
                yield reading
        self._unreadable_details = crawler.unreadable() - unreadable_before


def _login(credentials: Path) -> tuple[str, str]:
    login = read_credentials(credentials, Login)
    return login.username, login.password


PROTOCOL = Redfish
