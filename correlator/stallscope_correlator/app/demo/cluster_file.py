"""Reads `cluster.toml`, and turns its faults into those of the simulator."""

from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

import msgspec

from stallscope_collector import config
from stallscope_collector.clock import HOUR, MINUTE
from stallscope_correlator.app.demo.schedule import GpuSlot, Schedule
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, Cluster
from stallscope_correlator.simulation.faults import Fault
from stallscope_correlator.simulation.jobs import NEVER, JobShape
from stallscope_correlator.simulation.plan import Plan
from stallscope_correlator.simulation.targets import TARGETS, TargetJob, with_aggressors

PAST_S = 8 * HOUR
"""The length of the history. The time that the demo takes to start grows with it."""


class SlotTable(msgspec.Struct, frozen=True):
    shape: str
    team: str
    on_nodes: list[int]
    hours: float
    wait_hours: float
    gpus: int = GPUS_PER_NODE
    own: dict[str, Any] = {}
    """Overrides keys of its shape."""


class ScriptedFault(msgspec.Struct, frozen=True):
    about: str
    """If its node is drained, this is the reason that the scheduler gives."""
    knob: str
    on: str
    slot: str
    strength: float = 1
    duration_s: int = 60
    aggressor: bool = False
    kills_after_s: int | None = None
    drained_hours: float = 0
    """In the past, how long its node is out of service after it has killed the job."""
    recurs: bool = True
    hours_ago: float | None = None
    analysed: list[str] = []
    """In the past, the slots whose nodes have raw rows around it. It must slow no other."""


class Script(msgspec.Struct, frozen=True):
    seed: int
    cluster: Cluster
    shapes: dict[str, dict[str, Any]]
    slots: dict[str, SlotTable]
    faults: list[ScriptedFault]


@dataclass(frozen=True)
class DemoCluster:
    """Second 0 is `PAST_S` before the live part begins."""

    script: Script
    schedule: Schedule
    began: int

    def plan(self, *faults: Fault) -> Plan:
        return Plan(self.script.cluster, self.schedule, faults, PAST_S, self.script.seed, self.began)

    def slot(self, name: str) -> int:
        return list(self.script.slots).index(name)

    def fault(self, scripted: ScriptedFault, start_s: int) -> Fault:
        victim = TargetJob(self.script.cluster, self.schedule, self.slot(scripted.slot))
        targets = list(TARGETS[scripted.on](victim))
        if scripted.aggressor:
            targets = [each for target in targets for each in with_aggressors(victim, target)]
        target = targets[self.plan().random(scripted.about).integers(len(targets))]
        return Fault(scripted.knob, target, scripted.strength, start_s, start_s + scripted.duration_s)

    def recurring(self, scripted: ScriptedFault, start_s: int, every_s: int) -> Fault:
        once = self.fault(scripted, start_s)
        return replace(once, end_s=NEVER, on_s=scripted.duration_s, off_s=every_s - scripted.duration_s)

    def kill_job(self, scripted: ScriptedFault, start_s: int, longest_drained_s: float = NEVER) -> None:
        """If the fault kills its job, end the job in the schedule, and drain the node if it should be."""
        if scripted.kills_after_s is None:
            return
        end_s, drained_s = start_s + scripted.kills_after_s, int(min(scripted.drained_hours * HOUR, longest_drained_s))
        self.schedule.fail(self.slot(scripted.slot), end_s, "node_fail" if drained_s else "failed", drained_s)
        if drained_s:
            self.schedule.drain(self.faulty_node(scripted), end_s, drained_s, scripted.about)

    def faulty_node(self, scripted: ScriptedFault) -> int:
        return int(self.script.cluster.gpu_node[self.fault(scripted, 0).target.gpus[0]])


def load() -> Script:
    text = files(__package__).joinpath("cluster.toml").read_text(encoding="utf-8")
    return config.convert(config.parse(text, "cluster.toml"), Script, "cluster.toml")


def start(script: Script, now: float) -> DemoCluster:
    """Its past ends a minute or two ago, so that the live part knows what is normal before its first fault."""
    slots = [_slot(name, table, script) for name, table in script.slots.items()]
    return DemoCluster(
        script, Schedule(script.cluster, slots, script.seed), int(now) // MINUTE * MINUTE - MINUTE - PAST_S
    )


def _slot(name: str, table: SlotTable, script: Script) -> GpuSlot:
    place = {"name": name, "nodes": len(table.on_nodes), "gpus_per_node": table.gpus}
    shape = config.convert(script.shapes[table.shape] | table.own | place, JobShape, f"slot {name}")
    return GpuSlot(
        shape, table.team, [node - 1 for node in table.on_nodes], table.hours * HOUR, table.wait_hours * HOUR
    )
