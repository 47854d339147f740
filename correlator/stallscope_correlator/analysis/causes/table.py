"""All rules, ranked. Of those that hold, the first names the cause."""

from stallscope_correlator.analysis.causes import (
    checkpoint,
    clocks,
    cpu,
    hardware,
    memory,
    network,
    node_pressure,
    peers,
    serving,
    stops,
    storage,
    unknown,
)

_NOT_REPORTED = (
    # The job's own waiting.
    *storage.HUNG,
    *checkpoint.RULES,
    *memory.RULES,
    *storage.RULES,
    *cpu.CONTENTION,
    *cpu.PREPROCESSING,
    *storage.OBJECT_STORES,
    *network.OWN_CONNECTIONS,
    # Shared on its node.
    *network.RDMA,
    *network.TCP,
    *storage.ON_THE_NODE,
    *node_pressure.RULES,
    # Inferred from the pattern.
    *clocks.INFERRED,
    *stops.HANGS,
    *stops.IDLE,
    *cpu.PLACEMENT,
    *peers.STRAGGLERS,
    *peers.IMBALANCE,
    *peers.UNSEEN,
)

RULES = (
    # Reported by the device.
    *hardware.FATAL,
    *memory.FATAL,
    *clocks.REPORTED,
    *hardware.DEGRADED,
    *map(serving.unless_demand_fell, _NOT_REPORTED),
    *serving.RULES,
    *unknown.RULES,
)
