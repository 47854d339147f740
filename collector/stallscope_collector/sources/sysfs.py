"""Reads the kinds of file that are common in sysfs."""

import re

from stallscope_collector.machine import Machine, read_optional

PCI_DEVICES = "/sys/bus/pci/devices"
PLACEHOLDERS = {"", "none", "n/a", "not specified", "default string", "to be filled by o.e.m.", "system serial number"}
_SPEED = re.compile(r"(\d{1,3}(?:\.\d)?) GT/s", re.ASCII)


def text(machine: Machine, path: str) -> str | None:
    """A one-line file, unless it holds only firmware's placeholder for a missing value."""
    value = read_optional(machine, path).strip()
    return None if value.lower() in PLACEHOLDERS else value


def uevent(machine: Machine, device_folder: str) -> dict[str, str]:
    lines = read_optional(machine, f"{device_folder}/uevent").splitlines()
    return {name: value for name, _, value in (line.partition("=") for line in lines)}


def link_speed_mt_s(machine: Machine, path: str) -> int | None:
    """From `16.0 GT/s PCIe`, or an older kernel's `16 GT/s`."""
    return round(float(match[1]) * 1000) if (match := _SPEED.match(read_optional(machine, path))) else None
