"""Finds the bridges above a PCI device, and which device holds its link to the slot."""

import re

from stallscope_collector.machine import Machine, symlinks
from stallscope_collector.sources.sysfs import PCI_DEVICES, uevent

ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
AMD_GPU, AMD_BRIDGES = "1002", {"1002", "1022"}


def to_slot(machine: Machine, address: str) -> list[str]:
    """A root port, each switch's upstream and downstream ports, and last the device whose link is the slot's.

    Most AMD GPUs have a switch inside. The GPU's own link ends there, and stays at full width whatever the slot does.
    """
    path = symlinks.resolve_optional(machine, f"{PCI_DEVICES}/{address}")
    chain = ADDRESS.findall(path.rpartition("/pci")[2]) or [address]
    if len(chain) < 4 or _vendor(machine, address) != AMD_GPU:
        return chain
    return chain[:-2] if {_vendor(machine, bridge) for bridge in chain[-3:-1]} <= AMD_BRIDGES else chain


def _vendor(machine: Machine, address: str) -> str:
    return uevent(machine, f"{PCI_DEVICES}/{address}").get("PCI_ID", "").partition(":")[0]
