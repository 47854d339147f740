"""Scenario files, and how one is drawn into a plan.

Each table in a set's files is a family of runs. It overrides the keys of `_common.toml`, and takes its kinds of job
from `_shapes.toml`. `[LOW, HIGH]` is any number between, `{ any = [...], weights = [...] }` is a choice, and `like`
copies another family or shape. In the simulator, `faults.py` lists the knobs, `targets.py` the parts, and `jobs.py`
what a shape holds. A fault may be there from the start (a negative `start_s`), grow (`ramp_s`), recur (`on_s` and
`off_s`), or begin in the second phase (`in_phase`). The weights give each cause enough runs to be scored, so they are
not a fleet's fault rates.

`draw(load_set("development")["hot-gpu"], seed)` gives a plan. `simulated_runs.write_run` stores it, and `truth.truths`
gives its true losses.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from stallscope_collector import config
from stallscope_collector.errors import UserError
from stallscope_correlator.simulation.cluster import Cluster
from stallscope_correlator.simulation.faults import KNOBS, Fault
from stallscope_correlator.simulation.jobs import NEVER, JobPlacement, JobShape
from stallscope_correlator.simulation.plan import Plan
from stallscope_correlator.simulation.targets import TARGETS, TargetJob, with_aggressors
from tests.support.placement import place, spare_nodes

FOLDER = Path(__file__).parents[1] / "scenarios"
COMMON, SHAPES = "_common", "_shapes"
INTO_PHASE_S = 8
MOST_DRAWS = 500

Table = dict[str, Any]


class FaultTable(msgspec.Struct, frozen=True):
    knob: str
    on: str
    start_s: float
    duration_s: float = NEVER
    strength: float = 1
    ramp_s: float = 0
    on_s: float = 1
    off_s: float = 0
    job: int = 0
    """The job to hit: 0 for the scenario's own, then its neighbours."""
    aggressor: bool = False
    in_phase: bool = False
    """Whether it waits, from `start_s`, until the job has just entered its second phase."""


class Scenario(msgspec.Struct, frozen=True):
    """A family of runs. Its tables override the keys of the same tables in its set's `_common.toml`."""

    about: str
    duration_s: int
    weight: float = 1
    """How often it is drawn, against the others of its set."""
    cluster: Table = {}
    shapes: dict[str, Table] = {}
    job: Table = {}
    neighbours: list[Table] = []
    filler: Table = {}
    """The job on each node that is left over in the last rack."""
    fault: Table = {}
    """What each of the `faults` has, unless it says otherwise."""
    faults: list[Table] = []


def load_set(name: str) -> dict[str, Scenario]:
    sets = {folder.name: folder for folder in FOLDER.iterdir()}
    if name not in sets:
        raise UserError(f"there is no set of scenarios called `{name}`. Known: {', '.join(sorted(sets))}.")
    files = {path.stem: config.parse(path.read_text(encoding="utf-8"), str(path)) for path in sets[name].iterdir()}
    common = files.pop(COMMON) | files.pop(SHAPES)
    families = {family: table for tables in files.values() for family, table in tables.items()}
    for family, table in families.items():
        families[family] = families[table.pop("like")] | table if "like" in table else table
    return {family: _merged(families[family], common, f"{name}/{family}") for family in sorted(families)}


def parse(text: str, common: Table, source: str) -> Scenario:
    return _merged(config.parse(text, source), common, source)


def _merged(own: Table, common: Table, source: str) -> Scenario:
    merged = {key: common.get(key, {}) | value if isinstance(value, dict) else value for key, value in own.items()}
    scenario = config.convert(common | merged, Scenario, source)
    for fault in scenario.faults:
        config.match_names({fault.get("knob", ""): None}, KNOBS, f"{source}: ", "knob")
    return scenario


def draw(scenario: Scenario, seed: int, site: int = 0, most_nodes: int = 2**20) -> Plan:
    """One run of the family. Clusters are drawn until one has a place for every fault."""
    sampler = _Sampler(scenario, np.random.default_rng(seed), most_nodes)
    for _ in range(MOST_DRAWS):
        cluster, placement = sampler.cluster(site)
        faults = [sampler.fault(table, cluster, placement) for table in scenario.faults]
        if all(faults):
            return Plan(cluster, placement, tuple(filter(None, faults)), scenario.duration_s, seed)
    raise UserError(f"no cluster that was drawn has a place for the faults of: {scenario.about}")


@dataclass(frozen=True)
class _Sampler:
    scenario: Scenario
    random: np.random.Generator
    most_nodes: int

    def cluster(self, site: int) -> tuple[Cluster, JobPlacement]:
        shapes = [self._shape(self.scenario.job)]
        for table in map(dict, self.scenario.neighbours):
            shapes += [self._shape(table) for _ in range(table.pop("count", 1))]
        shapes += [self._shape(self.scenario.filler) for _ in range(spare_nodes(shapes))]
        nodes, gpu_job = place(shapes, self.random)
        cluster = config.convert(
            self._drawn(self.scenario.cluster) | {"nodes": nodes, "site": site}, Cluster, "cluster"
        )
        return cluster, JobPlacement(cluster, shapes, gpu_job)

    def fault(self, table: Table, cluster: Cluster, placement: JobPlacement) -> Fault | None:
        wanted = config.convert(self._drawn(self.scenario.fault | table), FaultTable, "[[faults]]")
        [find] = (TARGETS[name] for name in config.match_names({wanted.on: None}, TARGETS, "[[faults]]: ", "part"))
        targets = list(find(victim := TargetJob(cluster, placement, wanted.job)))
        if wanted.aggressor:
            targets = [each for target in targets for each in with_aggressors(victim, target)]
        if not targets:
            return None
        start, target = round(wanted.start_s), targets[self.random.integers(len(targets))]
        if wanted.in_phase:
            due = placement.timetable(np.arange(start, self.scenario.duration_s))["phase_due"][:, wanted.job]
            entries = np.flatnonzero(due[1:] & ~due[:-1])
            if not len(entries) or entries[0] + INTO_PHASE_S + wanted.duration_s > len(due):
                return None
            start += int(entries[0]) + INTO_PHASE_S
        end = start + round(wanted.duration_s)
        return Fault(wanted.knob, target, wanted.strength, start, end, wanted.ramp_s, wanted.on_s, wanted.off_s)

    def _shape(self, table: Table) -> JobShape:
        own = self._drawn(table)
        [name] = config.match_names({own.pop("shape", ""): None}, self.scenario.shapes, "", "shape")
        shape = config.convert({"name": name} | self._inherited(name) | own, JobShape, f"shape {name}")
        nodes = min(shape.nodes, self.most_nodes)
        return msgspec.structs.replace(shape, nodes=nodes, exchange=shape.exchange * (nodes > 1))

    def _inherited(self, name: str) -> Table:
        """A shape that is `like` another has that one's values, but for its own."""
        own = self._drawn(self.scenario.shapes[name])
        return self._inherited(own.pop("like")) | own if "like" in own else own

    def _drawn(self, table: Table) -> Table:
        return {key: self._value(value) for key, value in table.items()}

    def _value(self, value: Any) -> Any:
        match value:
            case [low, high]:
                return self.random.uniform(low, high)
            case {"any": choices}:
                weights = np.array(value.get("weights", [1] * len(choices)))
                return self._value(choices[self.random.choice(len(choices), p=weights / weights.sum())])
            case _:
                return value
