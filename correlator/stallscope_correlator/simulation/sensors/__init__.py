"""Turns the true state into the rows that agents would report, with noise, gaps and clock errors."""

import polars as pl

from stallscope_correlator.simulation.physics import Moment
from stallscope_correlator.simulation.plan import Plan
from stallscope_correlator.simulation.sensors import (
    ethernet,
    events,
    facility,
    gpu,
    gpu_processes,
    host,
    inventory,
    network,
    storage,
)
from stallscope_correlator.simulation.sensors.row_builder import Frames, RowBuilder, SensorState

LAYERS = gpu, host, gpu_processes, network, ethernet, storage, facility, inventory, events


class Sensors:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._random = plan.random("sensors")
        self._state: SensorState = {}

    def read(self, history: Moment) -> Frames:
        """Each table's rows, with times in Unix seconds. Histories must follow each other without a gap."""
        builder = RowBuilder(self._plan, history, self._random, self._state)
        frames: Frames = {}
        for table, rows in (each for layer in LAYERS for each in layer.tables(builder)):
            if len(rows):
                frames[table] = pl.concat([frames[table], rows], how="diagonal") if table in frames else rows
        return frames
