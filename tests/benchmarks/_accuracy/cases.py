"""Which runs the benchmark makes. A case is the same whichever others are chosen."""

import os
import zlib
from dataclasses import dataclass
from functools import cache
from itertools import count

from stallscope_correlator.simulation.faults import KNOBS
from tests.support import scenario

SECONDS_A_DAY = 86_400
PARTS = "faults", "healthy", "layers", "dcgm", "prometheus"

scenarios = cache(scenario.load_set)


@dataclass(frozen=True)
class Options:
    scenario_set: str = "development"
    faults: int = 540
    families: tuple[str, ...] = ()
    parts: tuple[str, ...] = PARTS
    most_nodes: int = 128
    node_days: float = 100

    @classmethod
    def from_environment(cls, environment=os.environ):
        def given(name, parse, default):
            return parse(text) if (text := environment.get(f"ACCURACY_{name}")) else default

        def listed(text):
            return tuple(text.split(","))

        options = cls(
            given("SET", str, cls.scenario_set),
            given("FAULTS", int, cls.faults),
            given("FAMILY", listed, cls.families),
            given("PARTS", listed, cls.parts),
            given("MAX_NODES", int, cls.most_nodes),
            given("NODE_DAYS", float, cls.node_days),
        )
        for kind, asked, known in (
            ("part", options.parts, PARTS),
            ("family", options.families, scenarios(options.scenario_set)),
        ):
            if unknown := set(asked) - set(known):
                raise SystemExit(f"there is no {kind} called {', '.join(unknown)}. Known: {', '.join(known)}.")
        return options


@dataclass(frozen=True)
class Case:
    scenario_set: str
    family: str
    number: int
    most_nodes: int

    def plan(self, site=0):
        seed = zlib.crc32(f"{self.scenario_set}/{self.family}/{self.number}".encode())
        return scenario.draw(scenarios(self.scenario_set)[self.family], seed, site, self.most_nodes)


def faulty(options):
    """Each family in proportion to its weight, in an order that is as fair when cut short."""
    families = {
        name: each
        for name, each in scenarios(options.scenario_set).items()
        if each.faults and name in (options.families or [name])
    }
    turns = sorted(
        ((number + 0.5 * bool(number)) / each.weight, name, number)
        for name, each in families.items()
        for number in range(options.faults)
    )
    faults = 0
    for _, name, number in turns:
        if faults >= options.faults:
            return
        faults += len(families[name].faults)
        yield Case(options.scenario_set, name, number, options.most_nodes)


def healthy(options):
    """Each family without faults in proportion to its weight."""
    families = [name for name, each in scenarios(options.scenario_set).items() for _ in range(_healthy_turns(each))]
    days = 0
    for number in count():
        if days >= options.node_days:
            return
        yield (case := Case(options.scenario_set, families[number % len(families)], number, options.most_nodes))
        days += node_days(case.plan())


def _healthy_turns(family):
    return 0 if family.faults else round(family.weight)


def node_days(plan):
    return plan.cluster.nodes * plan.duration_s / SECONDS_A_DAY


def only_cause(case):
    first, *others = scenarios(case.scenario_set)[case.family].faults
    return None if others else KNOBS[first["knob"]].cause
