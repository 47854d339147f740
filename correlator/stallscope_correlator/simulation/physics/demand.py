"""The requests that servers and notebooks receive."""

import numpy as np

from stallscope_correlator.simulation.cluster import Array
from stallscope_correlator.simulation.physics import RandomDrift
from stallscope_correlator.simulation.plan import Plan

DRIFT_MEMORY_S, JUMP_EVERY_S = 40, 150


class Demand:
    """Demand drifts, and now and then it jumps, as when a client starts or a load balancer moves traffic."""

    def __init__(self, plan: Plan) -> None:
        self._placement, self._random = plan.placement, plan.random("demand")
        jobs = len(plan.placement.shapes)
        self._drift, self._level = RandomDrift(self._random, jobs, DRIFT_MEMORY_S), self._random.standard_normal(jobs)

    def step(self) -> Array:
        """The share of the next second for which each GPU has work, at its usual speed."""
        job, jobs = self._placement.job, len(self._level)
        jumps = self._random.random(jobs) < 1 / JUMP_EVERY_S
        self._level = np.where(jumps, self._random.standard_normal(jobs), self._level)
        demand = job["demand"] + job["demand_swing"] * (self._drift.step() + self._level) / np.sqrt(2)
        return np.asarray(demand[self._placement.gpu_job])
