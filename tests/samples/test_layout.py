from stallscope_collector.sources.layout.pci import PciDevices
from stallscope_collector.sources.sysfs import PCI_DEVICES
from tests.collector.nodes import Node


def test_an_amd_card(samples):
    folder = samples / "amd/sysfs-vega10/card0/device"
    files = {f"{PCI_DEVICES}/0000:09:00.0/{path.name}": path.read_text() for path in folder.iterdir()}
    assert Node(PciDevices).tick(files).table("pci_device") == [
        {"pci_address": "0000:09:00.0", "kind": "gpu", "pci_id": "1002:687f", "driver": "amdgpu"}
        | {"link_lanes": 16, "max_link_lanes": 16, "link_speed_mt_s": 8000, "max_link_speed_mt_s": 8000}
    ]
