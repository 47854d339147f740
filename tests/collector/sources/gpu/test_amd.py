"""All files here are constructed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallscope_collector.sources.layout.pci import PciDevices
from tests.collector.nodes import JOB, MIB, process
from tests.collector.sources.gpu.nodes import GpuNode, amd_card
from tests.support.damage import damaged

UUID = "GPU-00000000000000a1"
KFD = "/sys/class/kfd/kfd"
SENSORS = {"power1_input": 612_600_000, "power1_cap": 750_000_000, "temp2_input": 81_000, "temp3_input": 66_000}
MI300 = {f"hwmon/hwmon4/{name}": value for name, value in (SENSORS | {"freq1_input": 1_950_000_000}).items()}
MI300 |= {"gpu_busy_percent": 98, "mem_info_vram_used": 4096 * MIB, "ras/umc_err_count": "ue: 1\nce: 7"}
MI300 |= {"pp_dpm_sclk": "0: 500Mhz\n1: 2100Mhz *", "current_link_speed": "32.0 GT/s PCIe", "pcie_replay_count": 3}
ROW = {"gpu": UUID, "gpu_index": 0, "lost": 0, "utilisation_pct": 98, "memory_used_mib": 4096, "power_w": 613}
ROW |= {"power_limit_w": 750, "temperature_c": 81, "memory_temperature_c": 66, "sm_clock_mhz": 1950}
ROW |= {"max_sm_clock_mhz": 2100, "pcie_generation": 5, "ecc_corrected_total": 7, "ecc_uncorrected_total": 1}


def kfd_node(number, gpu_id, location):
    folder = f"{KFD}/topology/nodes/{number}"
    return {f"{folder}/gpu_id": f"{gpu_id}\n", f"{folder}/properties": f"location_id {location}\ndomain 0\n"}


def test_units_and_one_row_for_a_card_with_partitions():
    partition = {"/sys/class/drm/card2/device/uevent": "MODALIAS=platform:amdgpu_xcp_0\n"}
    assert GpuNode().tick(amd_card(files=MI300) | partition).table("gpu") == [ROW]


def test_new_errors_and_replays():
    later = MI300 | {"ras/umc_err_count": "ue: 3\nce: 7", "pcie_replay_count": 8}
    node = GpuNode().tick(amd_card(files=MI300)).tick(amd_card(files=later), after_s=10)
    assert node.column("gpu", "ecc_uncorrected") == [2]
    assert node.table("gpu_counters") == [
        {"gpu": UUID, "interval_ms": 10_000, "pcie_replays": 5, "pcie_replays_total": 8}
    ]


@pytest.mark.parametrize(
    ("files", "column", "dropped"),
    [
        ({"gpu_busy_percent": 0}, "utilisation_pct", 1),
        ({"gpu_busy_percent": 65535}, "utilisation_pct", 1),
        ({"gpu_busy_percent": "9x"}, "utilisation_pct", 1),
        ({"hwmon/hwmon4/power1_input": 0}, "power_w", 0),
    ],
)
def test_stuck_impossible_and_unmeasured_values_are_null(files, column, dropped):
    node = GpuNode().tick(amd_card(files=MI300 | files))
    assert node.table("gpu") == [{name: value for name, value in ROW.items() if name != column}]
    assert node.dropped("amd/0000:0c:00.0") == dropped


def test_cards_that_share_an_id_are_named_by_address():
    node = GpuNode().tick(amd_card(files=MI300) | amd_card(0, "0000:9f:00.0", files=MI300))
    assert node.column("gpu", "gpu") == ["amd-0000:0c:00.0", "amd-0000:9f:00.0"]


def test_jobs_are_found_on_the_cards_that_they_use():
    files = amd_card(files=MI300) | amd_card(0, "0000:9f:00.0", "b2", files=MI300) | amd_card(5, "0001:0c:00.0", "c3")
    files |= kfd_node(0, 0, 0) | kfd_node(1, 111, 0x0C00) | kfd_node(2, 112, 0x0C01) | kfd_node(3, 222, 0x9F00)
    files |= {f"{KFD}/proc/10/vram_{gpu_id}": f"{size * MIB}\n" for gpu_id, size in [(111, 100), (112, 28), (222, 0)]}
    files |= {f"{KFD}/proc/11/queues/0/gpuid": "112"}
    node = GpuNode().tick(files | process(10, cgroup=f"0::{JOB}") | process(11, cgroup=f"0::{JOB}"))
    held = {"gpu": UUID, "cgroup": JOB, "workload": JOB}
    assert node.table("gpu_holder") == [
        held | {"pid": 10, "memory_used_mib": 128},
        held | {"pid": 11},
        {"gpu": "GPU-00000000000000b2"},
    ]
    assert "/sys/class/kfd" in node.health("amd").detail


@given(st.data())
def test_damage_costs_no_other_gpu(data):
    other = amd_card(2, "0000:9f:00.0", "b2", files=MI300) | kfd_node(3, 222, 0x9F00) | {f"{KFD}/proc/10/vram_222": "5"}
    path = data.draw(st.sampled_from(sorted(other)))
    node = GpuNode().tick(amd_card(files=MI300) | other | {path: data.draw(damaged(other[path]))})
    assert ROW in node.table("gpu")
    assert not node.surprises()


@pytest.mark.parametrize(
    ("vendor", "lanes", "switch"), [("1002", 4, None), ("1022", 4, None), ("1000", 16, "0000:0a:00.0")]
)
def test_the_slots_link_is_read_above_a_switch_inside_the_card(vendor, lanes, switch):
    devices, upstream, downstream, card = "/sys/bus/pci/devices", "0000:0a:00.0", "0000:0b:00.0", "0000:0c:00.0"
    files = amd_card(files=MI300 | {"current_link_width": 16})
    files |= {
        f"{devices}/{bridge}/uevent": f"PCI_CLASS=60400\nPCI_ID={vendor}:1500\n" for bridge in (upstream, downstream)
    }
    files |= {f"{devices}/{card}/uevent": "PCI_CLASS=120000\nPCI_ID=1002:74A1\n"}
    files |= {f"{devices}/{card}/current_link_width": "16\n", f"{devices}/{upstream}/current_link_width": "4\n"}
    links = {f"{devices}/{card}": f"/sys/devices/pci0000:00/0000:00:01.1/{upstream}/{downstream}/{card}"}
    node = GpuNode(PciDevices).tick(files, answers={"links": links})
    assert node.column("gpu", "pcie_width") == node.column("pci_device", "link_lanes") == [lanes]
    assert node.column("pci_device", "pcie_switch") == [switch]
