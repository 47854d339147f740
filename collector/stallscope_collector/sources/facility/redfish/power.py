"""Reads PDUs, transfer switches and power shelves."""

import re

from stallscope_collector.sources import AsyncReadings
from stallscope_collector.sources.facility.redfish.chassis import sensor_path
from stallscope_collector.sources.facility.redfish.crawler import Crawler, Document, dig, identity, link, status, text
from stallscope_collector.sources.facility.redfish.supplies_and_fans import subsystem_supplies
from stallscope_collector.sources.facility.redfish.target import RedfishTarget
from stallscope_collector.tables.facility import Circuit, Environment

COLLECTIONS = ("RackPDUs", "FloorPDUs", "TransferSwitches", "PowerShelves")
LINES = ("Line1", "Line2", "Line3")
TRIPPED = {"Normal": 0, "Tripped": 1, "Off": 1}
# Lite-On's ids. In a link, the kind of reading comes before them.
_SHELF_SENSOR = re.compile(r"(chassis_(in|out)put_(power|current|voltage)|p\d+_(pin|pout|vin))\Z")


async def distribution(crawler: Crawler, target: RedfishTarget, equipment: Document) -> AsyncReadings:
    for collection in COLLECTIONS:
        for unit in await crawler.members(link(equipment, collection), fresh=False):
            name, metrics = f"{collection}/{identity(unit)}", await crawler.fresh(link(unit, "Metrics"))
            mains = await crawler.members(link(unit, "Mains"))
            for each in mains or ([{"Id": "total"}] if metrics else []):
                # Only with one input is the unit's total also that input's.
                total = (
                    {"PowerWatts": metrics.get("PowerWatts")} if len(mains) < 2 and not each.get("PowerWatts") else {}
                )
                feed = f"{name}/{identity(each)}"
                yield await _circuit(crawler, target, "feed", feed, each | total)
                for line in LINES:
                    if dig(each, "PolyPhaseCurrentAmps", line):
                        yield await _circuit(crawler, target, "phase", f"{feed}/{line}", _phase(each, line))
            for each in await crawler.members(link(unit, "Branches")):
                yield await _circuit(crawler, target, "breaker", f"{name}/{identity(each)}", each)
            for row in air(crawler, target, name, metrics):
                yield row


def air(crawler: Crawler, target: RedfishTarget, name: str, metrics: Document) -> list[Environment]:
    temperature = crawler.number(metrics, "TemperatureCelsius", "Reading", times=10)
    humidity = crawler.number(metrics, "HumidityPercent", "Reading")
    row = Environment(target=target.name, sensor=name, temperature_deci_c=temperature, humidity_pct=humidity)
    return [] if temperature is None and humidity is None else [row]


def _phase(circuit: Document, line: str) -> Document:
    """Line-to-line readings count the same power again, so they are left out."""
    return circuit | {
        "CurrentAmps": dig(circuit, "PolyPhaseCurrentAmps", line),
        "PowerWatts": dig(circuit, "PolyPhasePowerWatts", f"{line}ToNeutral"),
        "Voltage": dig(circuit, "PolyPhaseVoltage", f"{line}ToNeutral"),
    }


async def _circuit(crawler: Crawler, target: RedfishTarget, kind: str, name: str, circuit: Document) -> Circuit:
    number, current = crawler.number, circuit.get("CurrentAmps")
    if not current and kind == "breaker":  # It trips on its busiest pole.
        poles = (dig(circuit, "PolyPhaseCurrentAmps", line) for line in LINES)
        current = max(poles, key=lambda pole: (number(pole, "Reading", times=1000) or 0, pole is not None))
    current_limits = dig(await crawler.cached(text(current, "DataSourceUri")), "Thresholds")
    power_limits = dig(await crawler.cached(text(circuit, "PowerWatts", "DataSourceUri")), "Thresholds")
    return Circuit(
        target=target.name,
        kind=kind,
        circuit=name,
        status=status(circuit),
        power_w=number(circuit, "PowerWatts", "Reading"),
        current_ma=number(current, "Reading", times=1000),
        voltage_v=number(circuit, "Voltage", "Reading"),
        rated_ma=number(circuit, "RatedCurrentAmps", times=1000) or None,
        warning_ma=_limit(crawler, current_limits, "UpperCaution", 1000),
        critical_ma=_limit(crawler, current_limits, "UpperCritical", 1000),
        warning_w=_limit(crawler, power_limits, "UpperCaution", 1),
        critical_w=_limit(crawler, power_limits, "UpperCritical", 1),
        tripped=TRIPPED.get(text(circuit, "BreakerState")),
    )


def _limit(crawler: Crawler, limits: Document, level: str, times: int) -> int | None:
    disabled = text(limits, level, "Activation") == "Disabled"
    return None if disabled else crawler.number(limits, level, "Reading", times=times) or None


async def shelf(crawler: Crawler, target: RedfishTarget, chassis: Document) -> AsyncReadings:
    """Real shelves appear as a chassis, with sensors that each vendor names in its own way."""
    number, sensors = crawler.number, {}
    for each in await crawler.listing(link(chassis, "Sensors"), fresh=True):
        if found := _SHELF_SENSOR.search(identity(each)):
            sensors[found[1]] = await crawler.resolve(each)
    if target.power_sensor:
        path = sensor_path(chassis, target.power_sensor)
        sensors["chassis_input_power"] = await crawler.fresh(path) if path.startswith(f"{link(chassis)}/") else {}
    for kind, side in (("feed", "input"), ("outlet", "output")):
        if power := sensors.get(f"chassis_{side}_power"):
            yield Circuit(
                target=target.name,
                kind=kind,
                circuit=f"{identity(chassis)}/{side}",
                status=status(power),
                power_w=number(power, "Reading"),
                current_ma=number(sensors.get(f"chassis_{side}_current"), "Reading", times=1000),
                voltage_v=number(sensors.get(f"chassis_{side}_voltage"), "Reading"),
                rated_w=number(chassis, "MaxPowerWatts") or None if side == "output" else None,
            )
    for row in await subsystem_supplies(crawler, target, chassis):
        for column, suffix in (("input_w", "pin"), ("output_w", "pout"), ("input_v", "vin")):
            if sensor := sensors.get(f"p{row.supply}_{suffix}"):
                setattr(row, column, number(sensor, "Reading"))
        yield row
