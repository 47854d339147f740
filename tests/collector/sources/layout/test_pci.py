import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallscope_collector.sources import Source
from stallscope_collector.sources.layout.pci import PciDevices
from stallscope_collector.sources.sysfs import PCI_DEVICES
from tests.collector.nodes import Node
from tests.support.damage import damaged

GPU, NIC, DRIVE = "0000:19:00.0", "0000:1a:00.0", "10000:01:00.0"
SWITCH = "/sys/devices/pci0000:15/0000:15:01.0/0000:16:00.0"
LINKS = {
    f"{PCI_DEVICES}/{GPU}": f"{SWITCH}/0000:17:00.0/{GPU}",
    f"{PCI_DEVICES}/{NIC}": f"{SWITCH}/0000:17:01.0/{NIC}",
    f"{PCI_DEVICES}/{DRIVE}": f"/sys/devices/pci0000:64/0000:64:05.5/pci10000:00/10000:00:02.0/{DRIVE}",
}


def device(address, pci_class, pci_id, driver, more=()):
    files = {"uevent": f"DRIVER={driver}\nPCI_CLASS={pci_class}\nPCI_ID={pci_id}\n"} | dict(more)
    return {f"{PCI_DEVICES}/{address}/{name}": text + "\n" for name, text in files.items()}


LINK = {"current_link_width": "8", "max_link_width": "16", "current_link_speed": "2.5 GT/s PCIe"}
LINK |= {"max_link_speed": "32 GT/s", "numa_node": "0", "driver/module/version": "580.1"}
GPU_FILES = device(GPU, "30200", "10DE:2330", "nvidia", LINK)
OTHERS = (
    device(NIC, "20700", "15B3:1021", "mlx5_core", {"net/ib0/mtu": "1", "infiniband/mlx5_0/fw_ver": "28.39"})
    | device(DRIVE, "10802", "144D:A80A", "nvme", {"nvme/nvme2/serial": "S64  ", "nvme/nvme2/firmware_rev": "G7"})
    | device("0000:02:00.0", "30000", "1A03:2000", "ast")
    | device("0000:16:00.0", "60400", "1000:C030", "pcieport")
)


class Gpus(Source):
    name = "gpus"

    def sample(self, machine, tick):
        self.findings.gpu_by_pci = {GPU: "GPU-a"}
        return iter(())


def rows(files):
    node = Node(Gpus, PciDevices).tick(files, answers={"links": LINKS})
    assert node.health("pci").status == "ok"
    return node.table("pci_device")


def test_gpus_nics_and_drives_are_placed():
    assert rows(GPU_FILES | OTHERS) == [
        {"pci_address": GPU, "kind": "gpu", "device": "GPU-a", "pci_id": "10de:2330", "numa_node": 0}
        | {"pcie_switch": "0000:16:00.0", "driver": "nvidia", "driver_version": "580.1"}
        | {"link_lanes": 8, "max_link_lanes": 16, "link_speed_mt_s": 2500, "max_link_speed_mt_s": 32000},
        {"pci_address": NIC, "kind": "nic", "device": "ib0", "rdma_device": "mlx5_0", "pci_id": "15b3:1021"}
        | {"pcie_switch": "0000:16:00.0", "driver": "mlx5_core", "firmware": "28.39"},
        {"pci_address": DRIVE, "kind": "nvme", "device": "nvme2", "pci_id": "144d:a80a", "driver": "nvme"}
        | {"serial": "S64", "firmware": "G7"},
    ]


def test_a_virtio_nic_has_its_interface_one_folder_deeper():
    assert rows(device(NIC, "20000", "1AF4:1041", "virtio-pci", {"virtio2/net/eth0/mtu": "1"}))[0]["device"] == "eth0"


@pytest.mark.parametrize("width", ["0", "63", "255"])
def test_what_the_kernel_does_not_know_is_null(width):
    unknown = {"current_link_width": width, "current_link_speed": "Unknown", "numa_node": "-1"}
    assert rows(device("0000:05:00.0", "120000", "1002:74A1", "amdgpu", unknown)) == [
        {"pci_address": "0000:05:00.0", "kind": "gpu", "pci_id": "1002:74a1", "driver": "amdgpu"}
    ]


@given(st.sampled_from(sorted(GPU_FILES)), st.data())
def test_a_damaged_file_costs_no_other_device(path, data):
    assert rows(GPU_FILES | OTHERS | {path: data.draw(damaged(GPU_FILES[path]))})[-2:] == rows(OTHERS)


def test_a_node_without_such_devices_has_nothing_to_say():
    assert Node(PciDevices).tick().health("pci").status == "absent"
