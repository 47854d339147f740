"""Works out which causes the nodes' signals can identify. Signals are named as in a stall's `not_measured`."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec

Signals = Mapping[str, bool | None]
"""None where a signal does not apply, or no job has run to show it."""
Answer = Literal["yes", "partly", "no", "unchecked"]


class RequiredSignals(NamedTuple):
    one_of: tuple[str, ...]
    helped_by: tuple[str, ...] = ()


NEEDS = {
    "storage": RequiredSignals(
        ("pressure", "wait_channels", "processes"), ("disks", "file_system_counters", "job_threads", "job_sockets")
    ),
    "checkpoint": RequiredSignals(("process_io", "disks")),
    "network": RequiredSignals(("rdma", "tcp", "job_sockets")),
    "thermal": RequiredSignals(("clock_reasons",)),
    "power": RequiredSignals(("clock_reasons",)),
    "cpu": RequiredSignals(("pressure", "processes")),
    "memory": RequiredSignals(("pressure", "processes"), ("wait_channels",)),
    "hardware": RequiredSignals(("gpu_health", "kernel_log")),
    "straggler": RequiredSignals(("gpus",), ("gpu_activity", "wait_channels", "nccl")),
    "imbalance": RequiredSignals(("gpus",), ("gpu_activity",)),
    "hang": RequiredSignals(("gpus",), ("gpu_activity", "wait_channels", "nccl")),
    "idle": RequiredSignals(("gpus",)),
    "overload": RequiredSignals(("server_metrics",)),
}
_PRESSURES = ("pressure", "node_pressure")
SCRAPED_NEEDS = {
    "storage": RequiredSignals((*_PRESSURES, "file_system_counters"), ("disks",)),
    "checkpoint": RequiredSignals(("pressure",), ("disks", "processes")),
    "network": RequiredSignals(("rdma", "tcp")),
    "thermal": RequiredSignals(("clock_reasons", "clocks")),
    "power": RequiredSignals(("clock_reasons", "clocks")),
    "cpu": RequiredSignals(_PRESSURES, ("processes",)),
    "memory": RequiredSignals(_PRESSURES),
    "hardware": RequiredSignals(("gpu_health", "gpu_faults")),
    "straggler": RequiredSignals(("gpu_activity",), ("node_pressure",)),
    "imbalance": RequiredSignals(("gpu_activity",)),
    "hang": RequiredSignals(("gpus",), ("gpu_activity", "node_pressure", "processes")),
    "idle": RequiredSignals(_PRESSURES),
    "overload": NEEDS["overload"],
}
"""The same for nodes that are read from Prometheus. No exporter gives `processes`."""
_NEVER_SCRAPED: Signals = {"server_metrics": False, "shared_gpus": None}


class Cause(msgspec.Struct):
    cause: str
    nodes: dict[Answer, list[str]]
    """The nodes, by whether the cause can be identified there."""
    lacks: list[str]


def coverage(with_agents: Mapping[str, Signals], scraped: Mapping[str, Signals] | None = None) -> list[Cause]:
    causes = [Cause(cause, {}, []) for cause in NEEDS] if with_agents or scraped else []
    scraped = {node: {**_NEVER_SCRAPED, **signals} for node, signals in (scraped or {}).items()}
    for cause in causes:
        _add(cause, NEEDS[cause.cause], with_agents)
        _add(cause, SCRAPED_NEEDS[cause.cause], scraped)
    return causes


def hindered_by(signal: str, table: Mapping[str, RequiredSignals] = NEEDS) -> list[str]:
    return [cause for cause, needs in table.items() if signal in _wanted(needs)]


def _add(cause: Cause, needs: RequiredSignals, nodes: Mapping[str, Signals]) -> None:
    for node, measured in nodes.items():
        cause.nodes.setdefault(_answer(needs, measured), []).append(node)
    lacking = (name for name in _wanted(needs) if any(measured[name] is False for measured in nodes.values()))
    cause.lacks = list(dict.fromkeys((*cause.lacks, *lacking)))


def _answer(needs: RequiredSignals, measured: Signals) -> Answer:
    evidence = {measured[name] for name in needs.one_of}
    if measured["gpus"] is False or (False in evidence and True not in evidence):
        return "no"
    if True not in evidence or not measured["gpus"]:
        return "unchecked"
    return "partly" if any(measured[name] is False for name in _wanted(needs)) else "yes"


def _wanted(needs: RequiredSignals) -> tuple[str, ...]:
    return tuple(dict.fromkeys(("gpus", "shared_gpus", *needs.one_of, *needs.helped_by)))
