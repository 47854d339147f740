"""Runs the physical models of a plan, second by second."""

from collections.abc import Iterator

import numpy as np

from stallscope_correlator.simulation import faults
from stallscope_correlator.simulation.physics import Moment
from stallscope_correlator.simulation.physics.fabric import FabricModel
from stallscope_correlator.simulation.physics.gpu import GpuModel
from stallscope_correlator.simulation.physics.loaders import Loaders
from stallscope_correlator.simulation.physics.steps import Steps
from stallscope_correlator.simulation.plan import Plan


class Engine:
    def __init__(self, plan: Plan, steps: Steps | None = None) -> None:
        """Pass other `steps` to replay recorded timings."""
        self.second = 0
        self._plan = plan
        self._gpus, self._fabric, self._loaders = GpuModel(plan), FabricModel(plan), Loaders(plan)
        self._steps = steps or Steps(plan)

    def advance(self, seconds: int, every_s: int = 1) -> Moment:
        """The history of the next seconds. With `every_s` it skips some, so heat and queues change more slowly."""
        inputs = self._inputs(seconds, every_s)
        moments = list(self._moments(inputs))
        return inputs | {name: np.array([now[name] for now in moments]) for name in moments[0].keys() - inputs.keys()}

    def _inputs(self, count: int, every_s: int) -> Moment:
        seconds = self.second + 1 + np.arange(0, count, every_s)
        self.second += count
        plan = self._plan
        return (
            {"second": seconds}
            | plan.placement.timetable(seconds)
            | faults.settings(plan.cluster, plan.faults, seconds)
        )

    def _moments(self, inputs: Moment) -> Iterator[Moment]:
        for values in zip(*inputs.values(), strict=True):
            now = dict(zip(inputs, values, strict=True))
            self._steps.set_phase(now)
            self._gpus.set_clocks(now)
            self._fabric.set_speeds(now)
            self._loaders.supply(now)
            self._steps.advance(now)
            self._loaders.consume(now)
            self._fabric.carry(now)
            self._gpus.draw_power(now)
            yield now
