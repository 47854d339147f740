"""Reads a BMC's list of sensors, and finds the node's power, inlet, supplies, fans and drives in it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from stallscope_collector.sources.facility.bmc import is_inlet, worst
from stallscope_collector.sources.facility.target import Target
from stallscope_collector.tables.facility import Drive, Fan, PowerSupply

SUPPLY_ENTITY = "10"
INLET_ENTITIES = ("55", "64", "39")
LOWEST_LINE_V = 80
STATUSES = {"ok": "ok", "nc": "warning", "cr": "critical", "nr": "critical", "ns": "unknown", "na": "unknown"}

_READING = re.compile(r"(-?\d{1,9}(?:\.\d{1,9})?) ([a-z%][a-z ]*)(?:,|\Z)", re.ASCII)
_SUPPLY = re.compile(r"(?<![a-z])(?:psu?|power supply)[ _]?(\d+)")
_METER = re.compile(r"system level|power meter|(pwr|power) consumption|(total|sys|system|node) (power|pwr)|pwr system")


class Sensor(NamedTuple):
    name: str
    status: str
    entity: str
    instance: str
    value: float | None
    unit: str
    states: str
    listed: str = ""
    """Its name with its entity's in front, as FreeIPMI lists it."""

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


def parse(output: str) -> tuple[list[Sensor], int]:
    """The sensors of `sdr elist` or `sensor`, and how many of their lines are damaged."""
    lines = [_sensor([cell.strip() for cell in line.split("|")]) for line in output.splitlines() if "|" in line]
    return [each for each in lines if each], lines.count(None)


def _sensor(cells: list[str]) -> Sensor | None:
    match cells:
        case [name, _, code, place, reading]:
            pass
        case [name, number, unit, code, _, _, _, _, _, _]:
            place, reading, code = "", f"{number} {unit}", "na" if unit == "discrete" else code
        case _:
            return None
    reading, (entity, _, instance) = reading.lower(), place.partition(".")
    found = _READING.match(reading)
    if code[-2:] not in STATUSES or (not found and re.search(r"\d.* (watts|degrees|rpm|volts)", reading)):
        return None
    value, unit = (float(found[1]), found[2]) if found and code != "ns" else (None, "")
    if unit == "degrees f" and value:
        value, unit = (value - 32) / 1.8, "degrees c"
    return Sensor(name, STATUSES[code[-2:]], entity, instance, value, unit, reading)


def power_w(sensors: list[Sensor], named: str | None) -> int | None:
    meters = (each for each in sensors if each.unit == "watts" and each.value)
    chosen = (each for each in meters if (named in (each.name, each.listed) if named else _METER.fullmatch(each.words)))
    return next((round(each.value or 0) for each in chosen), None)


def inlet_deci_c(sensors: list[Sensor], named: str | None) -> int | None:
    """A probe that is not fitted may read 0, with the status ok."""
    live = [each for each in sensors if each.unit == "degrees c" and each.value]
    if named:
        chosen = [each for each in live if named in (each.name, each.listed)]
    else:
        chosen = [each for each in live if is_inlet(each.name) and each.entity != SUPPLY_ENTITY]
        chosen += [each for each in live if each.entity in INLET_ENTITIES]
    return next((round((each.value or 0) * 10) for each in chosen), None)


def redundant(sensors: list[Sensor]) -> int | None:
    groups = [each for each in sensors if "redundan" in each.states and not re.search("fan|mem|cool", each.words)]
    groups = [each for each in groups if each.entity == SUPPLY_ENTITY or re.search(r"\bps|power|pwr", each.words)]
    return int(all(each.states == "fully redundant" for each in groups)) if groups else None


def fans(sensors: list[Sensor], target: Target) -> Iterator[Fan]:
    seen = Counter[str]()
    for each in sensors:
        if each.value is not None and (each.unit == "rpm" or (each.unit == "percent" and "fan" in each.words)):
            seen[each.name] += 1
            yield Fan(
                target=target.name,
                host=target.host,
                fan=each.name if seen[each.name] == 1 else f"{each.name} ({seen[each.name]})",
                status=each.status,
                speed_rpm=round(each.value) if each.unit == "rpm" else None,
                speed_pct=round(each.value) if each.unit == "percent" else None,
            )


def drives(sensors: list[Sensor], target: Target) -> Iterator[Drive]:
    for each in sensors:
        if re.search(r"drive (presen|fault)|in (failed|critical) array", each.states):
            failed = re.search(r"drive fault|in failed array", each.states)
            failing = re.search(r"predictive failure|in critical array", each.states)
            status = "critical" if failed else "warning" if failing else "ok"
            yield Drive(target=target.name, host=target.host, drive=each.name, status=status)


def supplies(sensors: list[Sensor], target: Target) -> Iterator[PowerSupply]:
    by_supply = defaultdict(list)
    for each in sensors:
        if named := _SUPPLY.search(each.words):
            by_supply[named[1]].append(each)
        elif each.entity == SUPPLY_ENTITY and not re.search("redundan|supplies", each.words + each.states):
            by_supply[each.instance].append(each)
    for number, own in by_supply.items():
        yield PowerSupply(
            target=target.name,
            host=target.host,
            supply=f"PSU {number}",
            status=worst(map(_supply_status, own)),
            # Watts with no direction in their name may be the supply's capacity.
            input_w=_first(own, "watts", r"\bp?in\b|input"),
            output_w=_first(own, "watts", r"\bp?out"),
            input_v=_first([each for each in own if (each.value or 0) >= LOWEST_LINE_V], "volts", ""),
        )


def _supply_status(sensor: Sensor) -> str:
    """A discrete sensor says `ok` whatever its text reports."""
    if sensor.status == "ok" and sensor.value is None and sensor.states in ("", "ok"):
        return "unknown"  # Not even its presence is asserted, as with an empty bay.
    if "absent" in sensor.states:
        return "absent"
    if re.search(r"failure detected|ac lost|input lost|out-of-range|config", sensor.states):
        return "critical"
    return "warning" if "predictive failure" in sensor.states and "deasserted" not in sensor.states else sensor.status


def _first(sensors: list[Sensor], unit: str, pattern: str) -> int | None:
    matching = (each.value for each in sensors if each.unit == unit and re.search(pattern, each.words))
    return next((round(value) for value in matching if value is not None), None)
