"""Checks whether a GPU is on the PCI bus, without asking its driver."""

import re

from stallscope_collector.machine import Machine, entries_optional, read_optional
from stallscope_collector.sources.sysfs import PCI_DEVICES, uevent
from stallscope_collector.sources.values import integer

NVIDIA_GPUS = "/proc/driver/nvidia/gpus"
NO_ANSWER_WIDTH = 0x3F  # The registers of a device that does not answer read as all ones.
_ADDRESS = re.compile(r"([0-9a-f]{4,8}):([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")


def address(text: str | None) -> str | None:
    """The kernel's spelling of an address. NVIDIA's has a longer domain, and capitals."""
    match = _ADDRESS.fullmatch((text or "").strip().lower())
    return f"{int(match[1], 16):04x}:{match[2]}" if match else None


def responds(machine: Machine, slot: str | None) -> bool | None:
    """Whether the device is on the bus with its link up, or None if that cannot be seen."""
    if not slot:
        return None
    if (width := integer(read_optional(machine, f"{PCI_DEVICES}/{slot}/current_link_width"))) is not None:
        return width < NO_ANSWER_WIDTH
    return slot in devices if (devices := entries_optional(machine, PCI_DEVICES)) else None


def is_passed_through(machine: Machine, slot: str | None) -> bool:
    return bool(slot) and "vfio" in uevent(machine, f"{PCI_DEVICES}/{slot}").get("DRIVER", "")


def has_nvidia_driver(machine: Machine) -> bool:
    paths = "/proc/driver/nvidia/version", "/sys/module/nvidia/version"
    return any(read_optional(machine, path) for path in paths)
