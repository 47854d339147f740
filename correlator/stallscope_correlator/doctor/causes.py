"""Which causes can be told with what the nodes measure. Signals have the names of a stall's `not_measured`."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec

Signals = Mapping[str, bool | None]
"""None where a signal does not apply, or no job has run to show it."""
Answer = Literal["yes", "partly", "no", "unchecked"]


class Needs(NamedTuple):
    one_of: tuple[str, ...]
    helped_by: tuple[str, ...] = ()


NEEDS = {
    "storage": Needs(("pressure", "wait_channels", "processes"), ("disks", "file_system_counters")),
    "checkpoint": Needs(("process_io", "disks")),
    "network": Needs(("rdma", "tcp")),
    "thermal": Needs(("clock_reasons",)),
    "power": Needs(("clock_reasons",)),
    "cpu": Needs(("pressure", "processes")),
    "memory": Needs(("pressure", "processes"), ("wait_channels",)),
    "hardware": Needs(("gpu_health", "kernel_log")),
    "straggler": Needs(("gpus",), ("gpu_activity", "wait_channels")),
    "imbalance": Needs(("gpus",), ("gpu_activity",)),
    "hang": Needs(("gpus",), ("gpu_activity", "wait_channels")),
    "idle": Needs(("gpus",)),
}


class Cause(msgspec.Struct):
    cause: str
    nodes: dict[Answer, list[str]]
    """The nodes, by whether it can be told there."""
    lacks: list[str]


def told(nodes: Mapping[str, Signals]) -> list[Cause]:
    return [_cause(cause, needs, nodes) for cause, needs in NEEDS.items()]


def hindered_by(signal: str) -> list[str]:
    return [cause for cause, needs in NEEDS.items() if signal in _wanted(needs)]


def _cause(cause: str, needs: Needs, nodes: Mapping[str, Signals]) -> Cause:
    answers: dict[Answer, list[str]] = {}
    for node, measured in nodes.items():
        answers.setdefault(_answer(needs, measured), []).append(node)
    lacks = [name for name in _wanted(needs) if any(measured[name] is False for measured in nodes.values())]
    return Cause(cause, answers, lacks)


def _answer(needs: Needs, measured: Signals) -> Answer:
    evidence = {measured[name] for name in needs.one_of}
    if not measured["gpus"] or (False in evidence and True not in evidence):
        return "no"
    if True not in evidence:
        return "unchecked"
    return "partly" if any(measured[name] is False for name in _wanted(needs)) else "yes"


def _wanted(needs: Needs) -> tuple[str, ...]:
    return tuple(dict.fromkeys(("gpus", *needs.one_of, *needs.helped_by)))
