"""Polls one PDU, UPS or switch over SNMP, and chooses the profile that fits it."""

import asyncio
import zlib

from stallscope_collector.machine import Machine
from stallscope_collector.machine.snmp import Client
from stallscope_collector.schema import Row
from stallscope_collector.sources import AsyncReadings, Interval, SharedState, SourceError
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.facility.snmp import profile, switch
from stallscope_collector.sources.facility.snmp.discovery import Discovery, text
from stallscope_collector.sources.facility.snmp.target import SnmpTarget
from stallscope_collector.sources.facility.target import LoginRefusedError, TargetPoller

DISCOVERY_S = 600
SWITCH = "switch"
OBJECT_ID, SERVICES = "1.3.6.1.2.1.1.2.0", "1.3.6.1.2.1.1.7.0"
BRIDGES_OR_ROUTES = 0b110


class Snmp(TargetPoller[SnmpTarget]):
    protocol = "snmp"
    Keys = SnmpTarget

    def __init__(self, findings: SharedState, target: SnmpTarget) -> None:
        super().__init__(findings, target)
        self._client = Client(target.name, target.agent(), target.access)
        self._discovery_due = Interval(DISCOVERY_S, offset_s=zlib.crc32(target.name.encode()))
        self._device: Discovery | switch.Ports | None = None
        self._profile_name: str | None = None
        self._counters = Counters(wrapping=switch.NARROW)

    async def read(self, machine: Machine, tick: int) -> AsyncReadings:
        if self._discovery_due.due(tick):
            self._device = None
        try:
            device = await self._refreshed(machine)
        except PermissionError as error:
            raise LoginRefusedError(f"{self.target.address}: {error.strerror}") from None
        except OSError as error:
            raise SourceError(f"{self.target.address}: {error.strerror}") from None
        for reading in device.rows(self.target.name):
            if isinstance(reading, Row):
                self.target.add_ratings(reading)
            yield reading

    async def _refreshed(self, machine: Machine) -> Discovery | switch.Ports:
        if (device := self._device) is None:
            device = self._device = await self._discover(machine)
            if isinstance(device, Discovery):
                return device
        readings = await self._client.get(machine, "readings", device.oids)
        if isinstance(device, Discovery):
            device.refresh(readings)
            if len(readings) < len(device.oids):  # A part is gone, and another may have come.
                self._device = None
        elif device.refresh(readings):
            self._device = None
            raise SourceError(f"{self.target.address} has restarted; its ports are listed again at the next poll")
        return device

    async def _discover(self, machine: Machine) -> Discovery | switch.Ports:
        profiles = await asyncio.to_thread(profile.load, machine, self.target.profiles)
        choices = ", ".join([*profiles, SWITCH])
        if named := self.target.profile and self.target.profile.lower().removesuffix(".toml"):
            if named not in (*profiles, SWITCH):
                raise SourceError(f"there is no profile `{named}`: choose from {choices}, or add it under `profiles`")
            names, problem = [named], f"gives no reading that the profile `{named}` knows"
        else:
            system = await self._client.get(machine, "system", [OBJECT_ID, SERVICES])
            object_id, services = system.get(OBJECT_ID), system.get(SERVICES)
            # The others follow: some devices have no sysObjectID, and a UPS of any make may follow the standard.
            names = sorted(profiles, key=lambda name: -profiles[name].match_length(object_id))
            names += [SWITCH] * (isinstance(services, int) and bool(services & BRIDGES_OR_ROUTES))
            if not any(each.match_length(object_id) for each in profiles.values()):
                names.sort(key=lambda name: name != self._profile_name)
            problem = f"(sysObjectID {text(object_id) or 'not given'}) gives no reading that a profile knows"
        for name in names:
            if (device := await self._try(machine, name, profiles.get(name))) is not None:
                self._profile_name = name
                return device
        raise LoginRefusedError(
            f"{self.target.address} {problem}. Check that the login may read the vendor's MIB, "
            f"set `profile` to one of {choices}, or add one under `profiles`"
        )

    async def _try(self, machine: Machine, name: str, found: profile.Profile | None) -> Discovery | switch.Ports | None:
        if found is None:
            return await switch.Ports.walk_device(self._client, machine, self._counters) or None
        discovery = await Discovery.walk_device(found, f"survey {name}", self._client, machine)
        return discovery if discovery.oids else None


PROTOCOL = Snmp
