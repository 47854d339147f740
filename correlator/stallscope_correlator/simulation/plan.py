"""The description of one run: its cluster, jobs, faults and seed. The same plan always gives the same result."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stallscope_correlator.simulation.cluster import Array, Cluster
from stallscope_correlator.simulation.faults import Fault
from stallscope_correlator.simulation.jobs import JobPlacement

BEGAN = 1_790_000_040


@dataclass(frozen=True)
class Plan:
    cluster: Cluster
    placement: JobPlacement
    faults: tuple[Fault, ...]
    duration_s: int
    seed: int
    began: int = BEGAN
    """The Unix time of second 0. All other times in a plan count from it."""

    @cached_property
    def clock_errors_s(self) -> Array:
        """How far each node's clock runs ahead."""
        spread = self.cluster.clock_error_s
        return np.clip(self.random("clocks").normal(0, spread, self.cluster.nodes), -3 * spread, 3 * spread)

    def random(self, purpose: str) -> np.random.Generator:
        """Each purpose has its own random stream, so adding a fault does not change the other draws."""
        return np.random.default_rng([self.seed, *purpose.encode()])
