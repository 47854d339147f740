"""Temperature and health of each NVMe drive. Every reading is a command to the drive, so they are rare."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from stallscope_collector.machine import Machine, commands, entries_optional, read_optional
from stallscope_collector.sources import AbsentError, Readings, SharedState, Source, Unparsable, Unreadable
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.values import integer, total
from stallscope_collector.tables.storage import Nvme

CONTROLLERS = "/sys/class/nvme"
SENSORS = "/sys/class/hwmon"
ZERO_C_IN_KELVIN = 273
THROTTLE_TIMES = ("thm_temp1_total_time", "thm_temp2_total_time")
# As nvme-cli and smartctl call them.
ALIASES = {
    "critical_warning": "critical_warning",
    "temperature": "temperature_c",
    "avail_spare": "spare_pct",
    "available_spare": "spare_pct",
    "percent_used": "wear_pct",
    "percentage_used": "wear_pct",
    "media_errors": "media_errors_total",
} | {name: name for name in THROTTLE_TIMES}

Values = dict[str, int | None]


class NvmeDrives(Source):
    name = "nvme"
    period_s = 60
    patience_s = 60

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._counters = Counters(wrapping=["throttled_s"])

    def sample(self, machine: Machine, tick: int) -> Readings:
        sensors = _sensors(machine)
        local = [
            name
            for name in entries_optional(machine, CONTROLLERS)
            if read_optional(machine, f"{CONTROLLERS}/{name}/transport").strip() == "pcie"
        ]
        if not sensors and not local:
            raise AbsentError("there is no NVMe drive")
        self._counters.begin_round(machine.monotonic_ms())
        for name in sorted({*sensors, *local}):
            health = _health(machine, name) if name in local else {}
            if not health:
                yield Unreadable("NVMe wear and errors (install nvme-cli or smartmontools, and grant CAP_SYS_ADMIN)")
            temperatures = _temperatures(machine, sensors[name]) if name in sensors else {}
            yield Unparsable([*health.values(), *temperatures.values()].count(None))
            known = {key: value for key, value in (*health.items(), *temperatures.items()) if value is not None}
            levels = {"media_errors": known.get("media_errors_total"), "throttled_s": total(known, *THROTTLE_TIMES)}
            gauges: dict[str, Any] = {key: value for key, value in known.items() if key not in THROTTLE_TIMES}
            yield Nvme(device=name, **gauges, **self._counters.increases(name, levels))


def _sensors(machine: Machine) -> dict[str, str]:
    """Each controller's hwmon folder. Its parent is the controller, or on older kernels the PCI device."""
    found = {}
    for sensor in entries_optional(machine, SENSORS):
        folder = f"{SENSORS}/{sensor}"
        if read_optional(machine, f"{folder}/name").strip() == "nvme":
            names = re.findall(r"^DEVNAME=(nvme\d+)$", read_optional(machine, f"{folder}/device/uevent"), re.MULTILINE)
            found[(names or entries_optional(machine, f"{folder}/device/nvme") or [sensor])[0]] = folder
    return found


def _temperatures(machine: Machine, folder: str) -> Values:
    values: Values = {}
    for column, file in (("temperature_c", "temp1_input"), ("warning_temperature_c", "temp1_max")):
        text = read_optional(machine, f"{folder}/{file}")
        millidegrees = integer(text)
        if text and millidegrees not in (65_261_850, -273_150):  # Not set.
            values[column] = None if millidegrees is None else (millidegrees + 500) // 1000
    return values


def _health(machine: Machine, name: str) -> Values:
    if log := _log(_json(machine, "nvme", "smart-log", f"/dev/{name}", "-o", "json")):
        if (kelvin := log.get("temperature_c")) is not None:
            log["temperature_c"] = kelvin - ZERO_C_IN_KELVIN
        return log
    return _log(_json(machine, "smartctl", "--json", "-A", f"/dev/{name}").get("nvme_smart_health_information_log"))


def _json(machine: Machine, *command: str) -> dict[str, Any]:
    """The status is no guide: smartctl's is not 0 for a drive that is failing."""
    with suppress(OSError, ValueError, RecursionError):
        return msgspec.json.decode(commands.run(machine, command, timeout_s=5).stdout, type=dict[str, Any])
    return {}


def _log(log: object) -> Values:
    return {ALIASES[key]: _number(log[key]) for key in ALIASES if key in log} if isinstance(log, dict) else {}


def _number(value: object) -> int | None:
    """nvme-cli has printed integers, floats, strings with separators, and objects."""
    if isinstance(value, dict):
        value = value.get("value")
    return integer(str(value).replace(",", "").removesuffix("%").removesuffix(".0"))


SOURCE = NvmeDrives
