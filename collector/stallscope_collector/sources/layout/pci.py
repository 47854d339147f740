"""Reads the PCI position, link and firmware of each GPU, NIC and NVMe drive."""

import re

from stallscope_collector.machine import Machine, entries_optional, read_optional
from stallscope_collector.sources import AbsentError, Readings, Source, Stage, Unparsable
from stallscope_collector.sources.layout import pci_path
from stallscope_collector.sources.sysfs import PCI_DEVICES, link_speed_mt_s, text, uevent
from stallscope_collector.sources.values import integer
from stallscope_collector.tables.layout import PciDevice

CLASS = re.compile(r"[0-9A-F]{1,6}")
GPU_VENDORS = ("10de", "1002", "8086", "1da3")  # A BMC's display adapter is none of these.
NO_LINK = (0, 63, 255)  # Widths reported by a virtual function, or by a device that does not answer.


class PciDevices(Source):
    name = "pci"
    stage = Stage.WORKLOADS
    period_s = 60
    patience_s = 30

    def sample(self, machine: Machine, tick: int) -> Readings:
        found = False
        for address in entries_optional(machine, PCI_DEVICES):
            facts = uevent(machine, f"{PCI_DEVICES}/{address}")
            pci_id = facts.get("PCI_ID", "").lower()
            if not CLASS.fullmatch(facts.get("PCI_CLASS", "")):
                yield Unparsable(int(bool(facts)))
            elif kind := _kind(int(facts["PCI_CLASS"], 16) >> 8, pci_id):
                found = True
                row = PciDevice(pci_address=address, kind=kind, pci_id=pci_id or None, driver=facts.get("DRIVER"))
                yield self._add_names(machine, _add_position(machine, row))
        if not found:
            raise AbsentError(f"no GPU, NIC or NVMe drive in {PCI_DEVICES}")

    def _add_names(self, machine: Machine, row: PciDevice) -> PciDevice:
        folder = f"{PCI_DEVICES}/{row.pci_address}"
        row.driver_version = text(machine, f"{folder}/driver/module/version")
        if row.kind == "gpu":
            row.device = self.findings.gpu_by_pci.get(row.pci_address or "")
            row.serial = text(machine, f"{folder}/serial_number")
            row.firmware = text(machine, f"{folder}/vbios_version")
        elif row.kind == "nic":
            virtio = [name for name in entries_optional(machine, folder) if name.startswith("virtio")]
            row.device = _first(machine, "/".join([folder, *virtio[:1], "net"]))
            if name := _first(machine, f"{folder}/infiniband"):
                row.rdma_device, row.firmware = name, text(machine, f"{folder}/infiniband/{name}/fw_ver")
        elif name := _first(machine, f"{folder}/nvme"):
            row.device = name
            row.serial = text(machine, f"{folder}/nvme/{name}/serial")
            row.firmware = text(machine, f"{folder}/nvme/{name}/firmware_rev")
        return row


def _kind(pci_class: int, pci_id: str) -> str | None:
    if pci_class >> 8 in (0x03, 0x12):  # Display controllers, and accelerators such as the MI300.
        return "gpu" if pci_id.startswith(GPU_VENDORS) else None
    if pci_class >> 8 == 0x02 or pci_class == 0x0C06:  # The latter is InfiniBand's old class.
        return "nic"
    return "nvme" if pci_class == 0x0108 else None


def _add_position(machine: Machine, row: PciDevice) -> PciDevice:
    folder = f"{PCI_DEVICES}/{row.pci_address}"
    numa_node = integer(read_optional(machine, f"{folder}/numa_node"))
    row.numa_node = None if numa_node == -1 else numa_node
    chain = pci_path.to_slot(machine, row.pci_address or "")
    row.pcie_switch = chain[1] if len(chain) >= 4 else None
    row.link_lanes, row.link_speed_mt_s = _link(machine, f"{PCI_DEVICES}/{chain[-1]}/current")
    row.max_link_lanes, row.max_link_speed_mt_s = _link(machine, f"{PCI_DEVICES}/{chain[-1]}/max")
    return row


def _link(machine: Machine, prefix: str) -> tuple[int | None, int | None]:
    lanes = integer(read_optional(machine, f"{prefix}_link_width"))
    return None if lanes in NO_LINK else lanes, link_speed_mt_s(machine, f"{prefix}_link_speed")


def _first(machine: Machine, folder: str) -> str | None:
    return next(iter(entries_optional(machine, folder)), None)


SOURCE = PciDevices
