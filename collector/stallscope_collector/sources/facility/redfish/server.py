"""A server's power, inlet and redundancy, in the old model (`Power`, `Thermal`) or the new (`PowerSubsystem`)."""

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


class Server:
    def __init__(self, browser: Crawler, target: RedfishTarget, chassis: Document) -> None:
        self._browser = browser
        self._target = target
        self._chassis = chassis
        self._profile = PROFILES.get(identity(chassis), ChassisProfile())

    async def summary(self) -> AsyncReadings:
        row = NodePower(target=self._target.name, host=self._target.host)
        row.inlet_deci_c, row.redundant = await self._inlet(), await self._redundant()
        row.power_w = await self._power()
        yield row
        for blind in bmc.unmeasured(row):
            yield blind

    async def _part(self, name: str) -> Document:
        return await self._browser.fresh(link(self._chassis, name))

    async def _power(self) -> int | None:
        """0 W means that it cannot measure: a BMC that answers draws some."""
        number = self._browser.number
        if sensor := self._target.power_sensor or self._profile.power_sensor:
            return number(await self._browser.fresh(sensor_path(self._chassis, sensor)), "Reading") or None
        whole = listed(await self._part("Power"), "PowerControl")[:1]  # Later members are parts of the first.
        watts = number(whole[0], "PowerConsumedWatts") if whole else None
        return watts or number(await self._part("EnvironmentMetrics"), "PowerWatts", "Reading") or None

    async def _inlet(self) -> int | None:
        browser, named = self._browser, self._target.inlet_sensor or self._profile.inlet_sensor
        if named and (sensor := await browser.fresh(sensor_path(self._chassis, named))):
            return browser.number(sensor, "Reading", times=10) or None
        sensors = listed(await self._part("Thermal"), "Temperatures")
        chosen = [
            each for each in sensors if (text(each, "Name") == named if named else bmc.is_inlet(text(each, "Name")))
        ]
        intakes = [each for each in sensors if text(each, "PhysicalContext") == "Intake"]
        for each in chosen or (intakes if len(intakes) == 1 and not named else []):
            if reading := browser.number(each, "ReadingCelsius", times=10):
                return reading
        if named:
            return None
        path = link(await browser.known(link(self._chassis, "ThermalSubsystem")), "ThermalMetrics")
        if not dig(await browser.known(path), "TemperatureSummaryCelsius", "Intake"):
            return None
        return (
            browser.number(await browser.fresh(path), "TemperatureSummaryCelsius", "Intake", "Reading", times=10)
            or None
        )

    async def _redundant(self) -> int | None:
        for part, key in (("Power", "Redundancy"), ("PowerSubsystem", "PowerSupplyRedundancy")):
            if listed(await self._browser.known(link(self._chassis, part)), key):
                groups = [
                    each for each in listed(await self._part(part), key) if dig(each, "RedundancyEnabled") is not False
                ]
                if verdicts := {status(group) for group in groups} - {"unknown", "absent"}:
                    return int(verdicts == {"ok"})
        return None
