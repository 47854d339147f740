"""Finds AMD GPUs and reads their sysfs files. `pcie_bw` is not read, because that takes a whole second."""

import re
from collections import Counter
from typing import NamedTuple

from stallscope_collector.machine import Machine, entries_optional, read_optional
from stallscope_collector.sources import sysfs
from stallscope_collector.sources.gpu import pci
from stallscope_collector.sources.layout import pci_path
from stallscope_collector.sources.values import MIB, divided, integer, named_numbers
from stallscope_collector.tables.gpu import Gpu, GpuInfo

DRM = "/sys/class/drm"
GENERATIONS = {2500: 1, 5000: 2, 8000: 3, 16_000: 4, 32_000: 5, 64_000: 6}
_LEVEL = re.compile(r"^\w+: *(\d{1,5}) ?mhz *(\*?)", re.MULTILINE | re.IGNORECASE | re.ASCII)


class AmdDevice(NamedTuple):
    slot: str
    uuid: str
    serial: str | None
    folder: str
    link_folder: str
    """Of the device whose PCIe link is the slot's."""


def find(machine: Machine) -> list[AmdDevice]:
    """The cards in the order of the bus. A partition has a card number too, but no PCI address."""
    folders = {}
    for card in filter(re.compile(r"card\d+").fullmatch, entries_optional(machine, DRM)):
        facts = sysfs.uevent(machine, f"{DRM}/{card}/device")
        if facts.get("DRIVER") == "amdgpu" and (slot := pci.address(facts.get("PCI_SLOT_NAME"))):
            folders[slot] = f"{DRM}/{card}/device"
    ids = {slot: read_optional(machine, f"{folder}/unique_id").strip() for slot, folder in folders.items()}
    uses = Counter(ids.values())
    devices = []
    for slot, folder in sorted(folders.items()):
        uuid, outer = name(slot, ids[slot] if uses[ids[slot]] == 1 else ""), pci_path.to_slot(machine, slot)[-1]
        link_folder = folder if outer == slot else f"{sysfs.PCI_DEVICES}/{outer}"
        devices.append(AmdDevice(slot, uuid, _text(machine, folder, "serial_number"), folder, link_folder))
    return devices


def name(slot: str, unique_id: str) -> str:
    """The UUID that ROCm gives it, or else its address."""
    valid = re.fullmatch(r"[0-9a-f]{1,16}", unique_id) and int(unique_id, 16)
    return f"GPU-{unique_id:0>16}" if valid else f"amd-{slot}"


class Files:
    """One card's files. A missing one gives None, and so does a damaged one, which is counted."""

    def __init__(self, machine: Machine, device: AmdDevice) -> None:
        self._machine = machine
        self._device = device
        self.damaged = 0

    def sensors(self) -> str:
        return "hwmon/" + next(iter(entries_optional(self._machine, f"{self._device.folder}/hwmon")), "hwmon0")

    def row(self, sensors: str) -> Gpu:
        # The second die of an MI250 shows no power of its own, and an MI300 has no edge temperature.
        power = self.number(f"{sensors}/power1_input", 10**6) or self.number(f"{sensors}/power1_average", 10**6)
        heat = self.number(f"{sensors}/temp2_input", 1000) or self.number(f"{sensors}/temp1_input", 1000)
        return Gpu(
            gpu=self._device.uuid,
            utilisation_pct=self.number("gpu_busy_percent"),
            memory_utilisation_pct=self.number("mem_busy_percent"),
            memory_used_mib=self.number("mem_info_vram_used", MIB),
            power_w=power or None,
            power_limit_w=self.number(f"{sensors}/power1_cap", 10**6) or None,
            default_power_limit_w=self.number(f"{sensors}/power1_cap_default", 10**6) or None,
            max_power_limit_w=self.number(f"{sensors}/power1_cap_max", 10**6) or None,
            temperature_c=heat or None,
            memory_temperature_c=self.number(f"{sensors}/temp3_input", 1000) or None,
            sm_clock_mhz=self.number(f"{sensors}/freq1_input", 10**6) or self._current_clock("pp_dpm_sclk"),
            memory_clock_mhz=self.number(f"{sensors}/freq2_input", 10**6) or self._current_clock("pp_dpm_mclk"),
            pcie_width=self._link_width("current_link_width"),
            pcie_generation=self._generation("current_link_speed"),
        )

    def info(self, sensors: str) -> GpuInfo:
        return GpuInfo(
            gpu=self._device.uuid,
            model=self._text("product_name"),
            serial=self._device.serial,
            pci_address=self._device.slot,
            driver=_text(self._machine, "/sys/module/amdgpu", "version"),
            memory_total_mib=self.number("mem_info_vram_total", MIB),
            max_pcie_width=self._link_width("max_link_width"),
            max_pcie_generation=self._generation("max_link_speed"),
            slowdown_temperature_c=self.number(f"{sensors}/temp2_crit", 1000) or None,
        )

    def highest_clock(self) -> int | None:
        return max((int(mhz) for mhz, _ in _LEVEL.findall(self._text("pp_dpm_sclk") or "")), default=0) or None

    def memory_errors(self) -> tuple[int | None, int | None]:
        """The counts of corrected and of uncorrected errors."""
        counts = named_numbers(self._text("ras/umc_err_count") or self._text("ras/aca_umc") or "")
        return counts.get("ce"), counts.get("ue")

    def number(self, file: str, divisor: int = 1) -> int | None:
        text = self._text(file)
        value = integer(text)
        self.damaged += bool(text) and value is None
        return divided(value and value + divisor // 2, divisor)

    def _current_clock(self, file: str) -> int | None:
        return next((int(mhz) for mhz, current in _LEVEL.findall(self._text(file) or "") if current), 0) or None

    def _link_width(self, file: str) -> int | None:
        return integer(_text(self._machine, self._device.link_folder, file))

    def _generation(self, file: str) -> int | None:
        return GENERATIONS.get(sysfs.link_speed_mt_s(self._machine, f"{self._device.link_folder}/{file}") or 0)

    def _text(self, file: str) -> str | None:
        return _text(self._machine, self._device.folder, file)


def _text(machine: Machine, folder: str, file: str) -> str | None:
    return sysfs.text(machine, f"{folder}/{file}")
