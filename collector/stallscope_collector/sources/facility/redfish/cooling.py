"""Reads coolant distribution units (CDUs) and leak detectors."""

from stallscope_collector.sources import AsyncReadings
from stallscope_collector.sources.facility.bmc import worst
from stallscope_collector.sources.facility.redfish.crawler import Crawler, Document, identity, link, status, text
from stallscope_collector.sources.facility.redfish.power import air
from stallscope_collector.sources.facility.redfish.target import RedfishTarget
from stallscope_collector.tables.facility import Cooling, LeakDetector

COLLECTIONS = ("CDUs", "HeatExchangers", "ImmersionUnits")
SIDES = {"primary": "PrimaryCoolantConnectors", "secondary": "SecondaryCoolantConnectors"}
WET = {"Warning": "warning", "Critical": "critical", "LeakDetected": "critical"}


async def units(crawler: Crawler, target: RedfishTarget, equipment: Document) -> AsyncReadings:
    number = crawler.number
    for collection in COLLECTIONS:
        for unit in await crawler.members(link(equipment, collection)):
            name = f"{collection}/{identity(unit)}"
            async for detector in _detectors(crawler, target, link(unit, "LeakDetection"), f"{name}/"):
                yield detector
            for side, connectors in SIDES.items():
                for each in await crawler.members(link(unit, connectors)):
                    yield Cooling(
                        target=target.name,
                        loop=f"{name}/{side}/{identity(each)}",
                        side=side,
                        status=worst([status(each), status(unit)]),  # A failed pump shows in the unit's status.
                        supply_deci_c=number(each, "SupplyTemperatureCelsius", "Reading", times=10),
                        return_deci_c=number(each, "ReturnTemperatureCelsius", "Reading", times=10),
                        flow_ml_per_min=number(each, "FlowLitersPerMinute", "Reading", times=1000),
                        supply_kpa=number(each, "SupplyPressurekPa", "Reading"),
                        differential_kpa=number(each, "DeltaPressurekPa", "Reading"),
                        heat_removed_w=number(each, "HeatRemovedkW", "Reading", times=1000),
                    )
            for row in air(crawler, target, name, await crawler.fresh(link(unit, "EnvironmentMetrics"))):
                yield row


async def chassis_leaks(crawler: Crawler, target: RedfishTarget, chassis: Document) -> AsyncReadings:
    if direct := link(chassis, "LeakDetectors"):
        for each in await crawler.members(direct):
            yield _detector(target, each, "")
    else:
        detection = link(await crawler.cached(link(chassis, "ThermalSubsystem")), "LeakDetection")
        async for row in _detectors(crawler, target, detection, ""):
            yield row


async def _detectors(crawler: Crawler, target: RedfishTarget, detection: str, prefix: str) -> AsyncReadings:
    if document := await crawler.cached(detection):
        # Newer services dropped the link, and kept the collection.
        for each in await crawler.members(link(document, "LeakDetectors") or f"{detection}/LeakDetectors"):
            yield _detector(target, each, prefix)


def _detector(target: RedfishTarget, detector: Document, prefix: str) -> LeakDetector:
    """A state that is not understood never counts as dry."""
    state, health = text(detector, "DetectorState"), status(detector)
    row = LeakDetector(target=target.name, host=target.host, detector=prefix + identity(detector))
    if state in WET:
        row.status, row.leak = WET[state], 1
    elif state == "OK" and health in ("ok", "unknown"):
        row.status, row.leak = "ok", 0
    else:
        row.status = "absent" if state == "Absent" else "unknown" if health == "ok" else health
    return row
