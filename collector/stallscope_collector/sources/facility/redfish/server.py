"""Reads a server's power, inlet temperature and redundancy, in Redfish's old model (`Power`) or its new one."""

from stallscope_collector.sources import AsyncReadings
from stallscope_collector.sources.facility import bmc
from stallscope_collector.sources.facility.redfish.chassis import PROFILES, ChassisProfile, sensor_path
from stallscope_collector.sources.facility.redfish.crawler import (
    Crawler,
    Document,
    dig,
    identity,
    link,
    listed,
    status,
    text,
)
from stallscope_collector.sources.facility.redfish.target import RedfishTarget
from stallscope_collector.tables.facility import NodePower


class RedfishServer:
    def __init__(self, crawler: Crawler, target: RedfishTarget, chassis: Document) -> None:
        self._crawler = crawler
        self._target = target
        self._chassis = chassis
        self._profile = PROFILES.get(identity(chassis), ChassisProfile())

    async def summary(self) -> AsyncReadings:
        row = NodePower(target=self._target.name, host=self._target.host)
        row.inlet_deci_c, row.redundant = await self._inlet(), await self._redundant()
        row.power_w = await self._power()
        yield row
        for unreadable in bmc.unmeasured(row):
            yield unreadable

    async def _part(self, name: str) -> Document:
        return await self._crawler.fresh(link(self._chassis, name))

    async def _power(self) -> int | None:
        """0 W means that the BMC cannot measure power, because the BMC itself draws some."""
        number = self._crawler.number
        if sensor := self._target.power_sensor or self._profile.power_sensor:
            return number(await self._crawler.fresh(sensor_path(self._chassis, sensor)), "Reading") or None
        total = listed(await self._part("Power"), "PowerControl")[:1]  # Later members are parts of the first.
        watts = number(total[0], "PowerConsumedWatts") if total else None
        return watts or number(await self._part("EnvironmentMetrics"), "PowerWatts", "Reading") or None

    async def _inlet(self) -> int | None:
        crawler, named = self._crawler, self._target.inlet_sensor or self._profile.inlet_sensor
        if named and (sensor := await crawler.fresh(sensor_path(self._chassis, named))):
            return crawler.number(sensor, "Reading", times=10) or None
        sensors = listed(await self._part("Thermal"), "Temperatures")
        chosen = [
            each for each in sensors if (text(each, "Name") == named if named else bmc.is_inlet(text(each, "Name")))
        ]
        intakes = [each for each in sensors if text(each, "PhysicalContext") == "Intake"]
        for each in chosen or (intakes if len(intakes) == 1 and not named else []):
            if reading := crawler.number(each, "ReadingCelsius", times=10):
                return reading
        if named:
            return None
        path = link(await crawler.cached(link(self._chassis, "ThermalSubsystem")), "ThermalMetrics")
        if not dig(await crawler.cached(path), "TemperatureSummaryCelsius", "Intake"):
            return None
        return (
            crawler.number(await crawler.fresh(path), "TemperatureSummaryCelsius", "Intake", "Reading", times=10)
            or None
        )

    async def _redundant(self) -> int | None:
        for part, key in (("Power", "Redundancy"), ("PowerSubsystem", "PowerSupplyRedundancy")):
            if listed(await self._crawler.cached(link(self._chassis, part)), key):
                groups = [
                    each for each in listed(await self._part(part), key) if dig(each, "RedundancyEnabled") is not False
                ]
                if statuses := {status(group) for group in groups} - {"unknown", "absent"}:
                    return int(statuses == {"ok"})
        return None
