"""Reads the power supplies and fans of a chassis, in Redfish's old model or its new one."""

from collections import Counter

from stallscope_collector.sources import AsyncReadings
from stallscope_collector.sources.facility.redfish.crawler import (
    Crawler,
    Document,
    dig,
    identity,
    last_part,
    link,
    listed,
    status,
    text,
)
from stallscope_collector.sources.facility.redfish.target import RedfishTarget
from stallscope_collector.tables.facility import Fan, PowerSupply


async def supplies(crawler: Crawler, target: RedfishTarget, chassis: Document) -> AsyncReadings:
    number, old = crawler.number, listed(await crawler.fresh(link(chassis, "Power")), "PowerSupplies")
    for name, each in zip(_names(old), old, strict=True):
        output_key = "LastPowerOutputWatts" if each.get("PowerOutputWatts") is None else "PowerOutputWatts"
        yield PowerSupply(
            target=target.name,
            host=target.host,
            supply=name,
            status=status(each),
            input_w=number(each, "PowerInputWatts"),
            output_w=number(each, output_key),
            capacity_w=number(each, "PowerCapacityWatts") or None,
            input_v=number(each, "LineInputVoltage"),
        )
    for row in () if old else await subsystem_supplies(crawler, target, chassis):
        yield row


async def fans(crawler: Crawler, target: RedfishTarget, chassis: Document) -> AsyncReadings:
    fans = listed(await crawler.fresh(link(chassis, "Thermal")), "Fans")
    fans = fans or await crawler.members(link(await crawler.cached(link(chassis, "ThermalSubsystem")), "Fans"))
    fans = fans or listed(await crawler.fresh(link(chassis, "EnvironmentMetrics")), "FanSpeedsPercent")
    for name, each in zip(_names(fans), fans, strict=True):
        row = Fan(target=target.name, host=target.host, fan=name, status=status(each))
        if name.endswith("_PWM"):  # GB200 puts the duty cycle into `SpeedRPM`.
            row.speed_pct = crawler.number(each, "SpeedRPM")
        elif "SpeedPercent" in each or "DataSourceUri" in each:
            speed = each.get("SpeedPercent", each)
            row.speed_rpm = crawler.number(speed, "SpeedRPM")
            row.speed_pct = crawler.number(speed, "Reading") if row.speed_rpm is None else None
        else:
            # iLO 4 predates the standard's names.
            reading, units = ("CurrentReading", "Units") if "CurrentReading" in each else ("Reading", "ReadingUnits")
            if text(each, units) == "Percent":
                row.speed_pct = crawler.number(each, reading)
            else:
                row.speed_rpm = crawler.number(each, reading)
        yield row


async def subsystem_supplies(crawler: Crawler, target: RedfishTarget, chassis: Document) -> list[PowerSupply]:
    rows = []
    for each in await crawler.members(link(await crawler.cached(link(chassis, "PowerSubsystem")), "PowerSupplies")):
        metrics = await crawler.fresh(link(each, "Metrics"))
        output = dig(metrics, "OutputPowerWatts")
        if dig(output, "Reading") is None:  # DGX only points to a sensor.
            output = await crawler.fresh(text(output, "DataSourceUri"))
        rows.append(
            PowerSupply(
                target=target.name,
                host=target.host,
                supply=identity(each),
                status=status(each if "Status" in each else output),
                input_w=crawler.number(metrics, "InputPowerWatts", "Reading"),
                output_w=crawler.number(output, "Reading"),
                capacity_w=crawler.number(
                    each, "PowerCapacityWatts" if "PowerCapacityWatts" in each else "CapacityWatts"
                ),
                input_v=crawler.number(metrics, "InputVoltage", "Reading"),
            )
        )
    return rows


def _names(parts: list[Document]) -> list[str]:
    """HPE gives all of its supplies the same name."""
    names = [
        text(each, "Name") or text(each, "FanName") or last_part(text(each, "DataSourceUri")) or identity(each)
        for each in parts
    ]
    uses = Counter(names)
    return [
        name if name and uses[name] == 1 else f"{name} {place}".strip() for place, name in enumerate(names, start=1)
    ]
