"""Lists the measures that are plotted. Each is a column of its source's file in `sql/sources/`."""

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


class PlottedMeasure(NamedTuple):
    layer: str
    title: str
    unit: str
    least_top: float = 0
    """Its axis reaches at least this far, so that noise does not look like trouble."""


class MeasureSource(NamedTuple):
    device: str
    """What one of its series is of."""
    measures: dict[str, PlottedMeasure]
    is_polled: bool = False
    is_optional: bool = False
    """Most jobs have no such rows most of the time, so the page does not say that they are missing."""


SOURCES = {
    "timeline": MeasureSource("job", {"progress": PlottedMeasure("work", "Progress", "% of normal")}),
    "progress": MeasureSource(
        "server",
        {
            "requests_queued": PlottedMeasure("work", "Queue", "requests", 10),
            "first_token": PlottedMeasure("work", "Time to first token", "s"),
            "token_gap": PlottedMeasure("work", "Time between tokens", "ms"),
        },
        is_optional=True,
    ),
    "job_tcp": MeasureSource(
        "node",
        {
            "job_in_network": PlottedMeasure("network", "Job's data in the network", "% of time", 20),
            "job_round_trip": PlottedMeasure("network", "Job's TCP round trip", "ms", 5),
            "job_retransmits": PlottedMeasure("network", "Job's TCP retransmits", "% of segments", 1),
        },
        is_optional=True,
    ),
    "job_endpoint": MeasureSource(
        "client",
        {"store_requests": PlottedMeasure("storage", "Waiting for object stores", "requests", 1)},
        is_optional=True,
    ),
    "gpu": MeasureSource(
        "GPU",
        {
            "tensor_activity": PlottedMeasure("gpu", "Tensor activity", "%"),
            "utilisation": PlottedMeasure("gpu", "Utilisation", "%"),
            "gpu_temperature": PlottedMeasure("temperature", "GPU temperature", "°C"),
            "sm_clock": PlottedMeasure("gpu", "SM clock", "MHz"),
            "gpu_power": PlottedMeasure("power", "GPU power", "W"),
        },
    ),
    "rdma_port": MeasureSource(
        "port",
        {
            "rdma_sent": PlottedMeasure("network", "RDMA sent", "Gbit/s"),
            "rdma_rate": PlottedMeasure("network", "RDMA link rate", "Gbit/s"),
            "transmit_wait": PlottedMeasure("network", "Transmit wait", "million ticks/s", 1),
            "rdma_losses": PlottedMeasure("network", "RDMA packets lost", "per s", 20),
        },
    ),
    "nic_flow": MeasureSource("port", {"paused": PlottedMeasure("network", "Paused by PFC", "% of time", 20)}),
    "switch_port": MeasureSource(
        "switch port", {"switch_load": PlottedMeasure("network", "Switch port load", "%", 100)}, is_polled=True
    ),
    "nic": MeasureSource("node", {"nic_traffic": PlottedMeasure("network", "Busiest interface", "Gbit/s")}),
    "tcp": MeasureSource("node", {"tcp_retransmits": PlottedMeasure("network", "TCP retransmits", "per s", 200)}),
    "mount": MeasureSource(
        "mount",
        {
            "mount_latency": PlottedMeasure("storage", "File system latency", "ms", 10),
            "mount_traffic": PlottedMeasure("storage", "File system traffic", "MiB/s"),
            "mount_hung": PlottedMeasure("storage", "File system hung", "% of time", 20),
        },
    ),
    "disk": MeasureSource("node", {"disk_queue": PlottedMeasure("storage", "Worst disk queue", "requests", 2)}),
    "host": MeasureSource(
        "node",
        {
            "io_pressure": PlottedMeasure("storage", "I/O pressure", "% of time", 20),
            "cpu_busy": PlottedMeasure("cpu", "CPUs busy", "%", 100),
            "cpu_pressure": PlottedMeasure("cpu", "CPU pressure", "% of time", 20),
            "memory_pressure": PlottedMeasure("cpu", "Memory pressure", "% of time", 20),
        },
    ),
    "node_power": MeasureSource(
        "node",
        {
            "node_power": PlottedMeasure("power", "Server power", "kW"),
            "inlet_temperature": PlottedMeasure("facility", "Inlet air", "°C"),
        },
        is_polled=True,
    ),
    "circuit": MeasureSource("feed", {"feed_power": PlottedMeasure("facility", "Feed load", "kW")}, is_polled=True),
    "cooling": MeasureSource(
        "loop",
        {
            "coolant_temperature": PlottedMeasure("facility", "Coolant supply", "°C"),
            "coolant_flow": PlottedMeasure("facility", "Coolant flow", "l/min"),
        },
        is_polled=True,
    ),
}
MEASURES = {name: measure for source in SOURCES.values() for name, measure in source.measures.items()}
EXPECTED = {
    name: each for source in SOURCES.values() if not source.is_optional for name, each in source.measures.items()
}
