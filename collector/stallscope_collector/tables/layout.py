"""The tables of a node's PCI devices and platform."""

from stallscope_collector.schema import Row, label, measure


class PciDevice(Row, table="pci_device"):
    """Where a GPU, NIC or NVMe drive sits in its node, and what it runs. It is read once a minute."""

    pci_address: str | None = label("Such as `0000:19:00.0`.")
    kind: str | None = label("`gpu`, `nic` or `nvme`.")
    device: str | None = label("The GPU's UUID, the NIC's interface or the drive's controller, such as `nvme0`.")
    rdma_device: str | None = label("The NIC's name for RDMA, such as `mlx5_0`.")
    pci_id: str | None = label("Its vendor and model, such as `10de:2330`.")
    numa_node: int | None = measure("The NUMA node that it is attached to.", most=4095, kind="identity")
    pcie_switch: str | None = label("The address of the outermost PCIe switch above it. Those that share it are near.")
    link_lanes: int | None = measure("The width of its PCIe link.", least=1, most=32)
    max_link_lanes: int | None = measure("The widest link that it supports.", least=1, most=32)
    link_speed_mt_s: int | None = measure("Its link's megatransfers a second. An idle GPU slows its link.", least=1)
    max_link_speed_mt_s: int | None = measure("The fastest link that it supports.", least=1)
    driver: str | None = label("The kernel driver bound to it.")
    driver_version: str | None = label("That driver's version, unless it is simply the kernel's.")
    firmware: str | None = label("The version of its firmware or VBIOS.")
    serial: str | None = label("Its serial number.")


class Platform(Row, table="platform"):
    """What the node is, and what it runs. It is read once a minute."""

    kernel: str | None = label("The kernel's release.")
    vendor: str | None = label("Who made the node.")
    product: str | None = label("Its model.")
    bios: str | None = label("The version of its BIOS.")
    serial: str | None = label("Its serial number, which only a privileged agent can read.")


ROWS = (PciDevice, Platform)
