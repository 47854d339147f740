from dataclasses import dataclass
from functools import cache

import polars as pl
import pytest

from stallscope_correlator.simulation.physics.engine import Engine
from stallscope_correlator.simulation.plan import Plan
from stallscope_correlator.simulation.sensors import Sensors
from tests.support import scenario
from tests.support.truth import Truth, truths

# The language model of the recordings, on a cluster with one neighbour. A fault lasts from second 30 to second 80.
COMMON = {
    "about": "A test.",
    "duration_s": 100,
    "cluster": {"nodes_per_leaf": 4},
    "shapes": {
        "lm": {"step_s": 0.22, "tensor_active": 0.59, "dynamic_w": 1000, "exchange": 0.2, "start_s": -100},
        "bulk": {"synchronous": False, "demand": 0.9, "dynamic_w": 500, "start_s": -100},
    },
    "job": {"shape": "lm", "nodes": 6},
    "filler": {"shape": "bulk"},
    "neighbours": [{"shape": "bulk", "nodes": 2}],
    "fault": {"start_s": 30, "duration_s": 50},
}


@dataclass
class Run:
    plan: Plan
    frames: dict[str, pl.DataFrame]
    truths: list[Truth]

    def during(self, table, first=45, last=78):
        """Rows from the job's nodes, or from the management host."""
        placement, cluster = self.plan.placement, self.plan.cluster
        nodes = [cluster.names["node"][node] for node in placement.allocation_node[placement.allocation_job == 0]]
        second = pl.col("time") - self.plan.began
        return self.frames[table].filter(second.is_between(first, last), pl.col("node").is_in([*nodes, "mgmt"]))

    def before(self, table):
        return self.during(table, 5, 28)


@pytest.fixture(scope="session")
def simulate():
    @cache
    def simulated(text):
        plan = scenario.draw(scenario.parse(text, COMMON, "test"), seed=1)
        history = Engine(plan).advance(plan.duration_s)
        return Run(plan, Sensors(plan).read(history), truths(plan, history))

    return simulated
