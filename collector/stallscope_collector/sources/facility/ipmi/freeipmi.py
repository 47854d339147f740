"""Asks a BMC with FreeIPMI's programs instead of ipmitool, and reads what they print."""

import errno
import os
import re
import tempfile
from contextlib import suppress
from datetime import UTC, datetime

from stallscope_collector.machine import commands
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.sources.facility.bmc import NEWEST_ENTRIES, LogEntry
from stallscope_collector.sources.facility.ipmi import log
from stallscope_collector.sources.facility.ipmi.sensors import Sensor
from stallscope_collector.sources.facility.target import Login

_LISTING = "--no-header-output --quiet-cache --sdr-cache-directory={cache}"
COMMANDS = {
    "sdr elist": f"ipmi-sensors --entity-sensor-names --output-sensor-state {_LISTING}",
    "dcmi power reading": "ipmi-dcmi --get-system-power-statistics",
    "sel info": "ipmi-sel --info",
    f"sel elist last {NEWEST_ENTRIES}": f"ipmi-sel --verbose --tail={NEWEST_ENTRIES} {_LISTING}",
}
"""By the request of ipmitool that each stands for."""

_STATES = {"Nominal": "ok", "Warning": "warning", "Critical": "critical", "N/A": "unknown"}
_UNITS = {"C": "degrees c", "W": "watts", "V": "volts", "RPM": "rpm", "%": "percent"}
_ENTITIES = {"Power Supply": "10", "Air Inlet": "55", "External Environment": "39", "System Board": "7"}
_ENTITIES |= {"Front Panel Board": "12", "Power Unit": "19", "Power Management": "21", "System Chassis": "23"}
_NAME = re.compile(rf"(?:({'|'.join(_ENTITIES)})(?: (\d+))?(?: |\Z))?(.*)", re.ASCII)
_NUMBER = re.compile(r"-?\d{1,9}\.\d\d", re.ASCII)


async def run(request: str, options: list[str], login: Login, timeout_s: int) -> commands.Output:
    """The login goes by a file that is only in memory."""
    secrets = {"username": login.username, "password": login.password}
    if not "".join(secrets.values()).isprintable():
        raise OSError(errno.EINVAL, "FreeIPMI takes no control characters in `credentials`")
    escaped = {key: re.sub(r'([\\"#])', r"\\\1", each) for key, each in secrets.items()}
    with os.fdopen(os.memfd_create("login"), "w", encoding="utf-8") as file, tempfile.TemporaryDirectory() as cache:
        file.writelines(f'{key} "{each}"\n' for key, each in escaped.items())
        file.flush()
        command = [word.format(cache=cache) for word in COMMANDS[request].split()]
        command += [f"--config-file=/proc/{os.getpid()}/fd/{file.fileno()}", "--driver-type=LAN_2_0", *options]
        command += ["--workaround-flags=opensesspriv"]  # Asks for the privilege from the start, as ipmitool does.
        command += [f"--session-timeout={min(20_000, max(timeout_s * 500, 1000))}"]  # It gives up first, and says why.
        return await commands.run_async(LiveMachine(), command, timeout_s=timeout_s)


def parse_sensors(output: str) -> tuple[list[Sensor], int]:
    lines = [_sensor(cells) for cells in _rows(output)]
    return [each for each in lines if each], lines.count(None)


def _sensor(cells: list[str]) -> Sensor | None:
    if len(cells) not in (7, 13):  # Without thresholds, or with them.
        return None
    _, listed, _, state, number, unit, *_, events = cells
    if state not in _STATES or not (number == "N/A" or _NUMBER.fullmatch(number)) or not (name := _NAME.match(listed)):
        return None
    value = None if number == "N/A" else float(number)
    if unit == "F" and value:
        value, unit = (value - 32) / 1.8, "C"
    entity, states = _ENTITIES.get(name[1], ""), events.replace("' '", ", ").strip("'").lower()
    return Sensor(
        name[3] or listed, _STATES[state], entity, name[2] or "1", value, _UNITS.get(unit, ""), states, listed
    )


def parse_log(output: str) -> tuple[list[LogEntry], int]:
    lines = [_entry(*cells) if len(cells) >= 7 and cells[0].isdecimal() else None for cells in _rows(output)]
    return [each for each in lines if each], lines.count(None)


def _entry(number: str, date: str, clock: str, name: str, kind: str, direction: str, *what: str) -> LogEntry:
    time, message = None, " | ".join([f"{kind} {name}", *what, direction.replace("ion Event", "ed")])
    with suppress(ValueError):
        time = datetime.strptime(f"{date} {clock}", "%b-%d-%Y %H:%M:%S").replace(tzinfo=UTC).timestamp()
    return LogEntry(f"{number} {date} {clock}", time, log.severity(message), message)


def _rows(output: str) -> list[list[str]]:
    return [[cell.strip() for cell in line.split("|")] for line in output.splitlines() if "|" in line]
