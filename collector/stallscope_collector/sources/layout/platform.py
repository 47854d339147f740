"""Reads the node's maker, model, BIOS version and kernel version."""

from stallscope_collector.machine import Machine
from stallscope_collector.sources import AbsentError, Readings, Source, sysfs
from stallscope_collector.tables.layout import Platform

DMI = "/sys/class/dmi/id"
FILES = {
    "kernel": "/proc/sys/kernel/osrelease",
    "vendor": f"{DMI}/sys_vendor",
    "product": f"{DMI}/product_name",
    "bios": f"{DMI}/bios_version",
    "serial": f"{DMI}/product_serial",
}


class NodePlatform(Source):
    name = "platform"
    period_s = 60

    def sample(self, machine: Machine, tick: int) -> Readings:
        values = {column: sysfs.text(machine, path) for column, path in FILES.items()}
        if not any(values.values()):
            raise AbsentError(f"neither {FILES['kernel']} nor {DMI} can be read")
        yield Platform(**values)


SOURCE = NodePlatform
