"""The true state of the cluster in each second. Each model reads a `Moment`, and adds its own quantities to it."""

import numpy as np

from stallscope_correlator.simulation.cluster import Array

Moment = dict[str, Array]
"""Each quantity, for every part that has it. A history is the same with one row for each second."""

FOREVER_S = 1e6


class RandomDrift:
    """Random values with mean 0, standard deviation 1, and a correlation time of `memory_s`."""

    def __init__(self, random: np.random.Generator, size: int, memory_s: float) -> None:
        self._random = random
        self._kept = np.exp(-1 / memory_s)
        self._fresh = np.sqrt(1 - self._kept**2)
        self._values: Array = random.standard_normal(size)

    def step(self) -> Array:
        self._values = self._kept * self._values + self._fresh * self._random.standard_normal(len(self._values))
        return np.asarray(self._values)
