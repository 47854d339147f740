"""What is plotted. Each measure is a column of its source's file in `sql/sources/`."""

from typing import NamedTuple

LAYERS = {
    "work": "Work",
    "gpu": "GPU",
    "network": "Network",
    "storage": "Storage",
    "cpu": "CPU and memory",
    "temperature": "Temperature",
    "power": "Power",
    "facility": "Facility",
}
LAYER_OF_CAUSE = {
    "network": "network",
    "storage": "storage",
    "checkpoint": "storage",
    "cpu": "cpu",
    "memory": "cpu",
    "thermal": "temperature",
    "power": "power",
}


class Measure(NamedTuple):
    layer: str
    title: str
    unit: str
    least_top: float = 0
    """Its axis reaches at least this far, so that noise does not look like trouble."""


class Source(NamedTuple):
    device: str
    """What one of its series is of."""
    measures: dict[str, Measure]
    is_polled: bool = False


SOURCES = {
    "timeline": Source("job", {"progress": Measure("work", "Progress", "% of normal")}),
    "gpu": Source(
        "GPU",
        {
            "tensor_activity": Measure("gpu", "Tensor activity", "%"),
            "utilisation": Measure("gpu", "Utilisation", "%"),
            "gpu_temperature": Measure("temperature", "GPU temperature", "°C"),
            "sm_clock": Measure("gpu", "SM clock", "MHz"),
            "gpu_power": Measure("power", "GPU power", "W"),
        },
    ),
    "rdma_port": Source(
        "port",
        {
            "rdma_sent": Measure("network", "RDMA sent", "Gbit/s"),
            "rdma_rate": Measure("network", "RDMA link rate", "Gbit/s"),
            "transmit_wait": Measure("network", "Transmit wait", "million ticks/s", 1),
            "rdma_losses": Measure("network", "RDMA packets lost", "per s", 20),
        },
    ),
    "nic_flow": Source("port", {"paused": Measure("network", "Paused by PFC", "% of time", 20)}),
    "switch_port": Source(
        "switch port", {"switch_load": Measure("network", "Switch port load", "%", 100)}, is_polled=True
    ),
    "nic": Source("node", {"nic_traffic": Measure("network", "Busiest interface", "Gbit/s")}),
    "tcp": Source("node", {"tcp_retransmits": Measure("network", "TCP retransmits", "per s", 200)}),
    "mount": Source(
        "mount",
        {
            "mount_latency": Measure("storage", "File system latency", "ms", 10),
            "mount_traffic": Measure("storage", "File system traffic", "MiB/s"),
            "mount_hung": Measure("storage", "File system hung", "% of time", 20),
        },
    ),
    "disk": Source("node", {"disk_queue": Measure("storage", "Worst disk queue", "requests", 2)}),
    "host": Source(
        "node",
        {
            "io_pressure": Measure("storage", "I/O pressure", "% of time", 20),
            "cpu_busy": Measure("cpu", "CPUs busy", "%", 100),
            "cpu_pressure": Measure("cpu", "CPU pressure", "% of time", 20),
            "memory_pressure": Measure("cpu", "Memory pressure", "% of time", 20),
        },
    ),
    "node_power": Source(
        "node",
        {
            "node_power": Measure("power", "Server power", "kW"),
            "inlet_temperature": Measure("facility", "Inlet air", "°C"),
        },
        is_polled=True,
    ),
    "circuit": Source("feed", {"feed_power": Measure("facility", "Feed load", "kW")}, is_polled=True),
    "cooling": Source(
        "loop",
        {
            "coolant_temperature": Measure("facility", "Coolant supply", "°C"),
            "coolant_flow": Measure("facility", "Coolant flow", "l/min"),
        },
        is_polled=True,
    ),
}
MEASURES = {name: measure for source in SOURCES.values() for name, measure in source.measures.items()}
