"""A fleet's batches, made once and then sent to each server."""

from dataclasses import replace
from functools import cached_property
from itertools import islice

import polars as pl

from stallscope_collector import wire
from stallscope_collector.batcher import BATCH_S
from stallscope_correlator.simulation import output
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import fleet, remote_write

HISTORY_S = 120


class Workload:
    """Two minutes of history, so that analysis has something to look back on, and then `periods` rounds of batches."""

    def __init__(self, nodes, periods):
        self._plan = fleet.plan(nodes, HISTORY_S + periods * BATCH_S)
        self.names = self._plan.cluster.names["node"][:nodes]
        simulated = map(self._of_the_nodes, output.telemetry(self._plan, BATCH_S))
        self.history = [_joined(list(islice(simulated, 60 // BATCH_S))) for _ in range(HISTORY_S // 60)]
        self._rounds, samples = [], 0
        for sequence, frames in enumerate(simulated):
            by_node = {batch.node: batch for batch in output.batches(frames, fleet.BOOT, sequence)}
            self._rounds.append([wire.encode(by_node[name]) for name in self.names])
            samples += sum(map(remote_write.samples, by_node.values()))
        self.samples_per_s = samples / periods / BATCH_S

    def store_history(self, folder, until):
        shift = self._shift(until)
        fleet.store_records(folder, replace(self._plan, began=self._plan.began + shift))
        with open_store(folder) as store, store.change() as change:
            for frames in self.history:
                moved = {table: rows.with_columns(pl.col("time") + shift) for table, rows in frames.items()}
                output.store_frames(change, [moved])

    def rounds(self, began, encode=wire.encode):
        """Each round's bodies, dated as if the first began at that time."""
        shift = self._shift(began)
        for bodies in self._rounds:
            yield [encode(_moved(wire.decode(body), shift)) for body in bodies]

    @cached_property
    def bytes_per_sample(self):
        return bytes_per_sample(self._rounds, self.samples_per_s)

    def _shift(self, history_ends):
        return history_ends - self._plan.began - HISTORY_S

    def _of_the_nodes(self, frames):
        own = {table: rows.filter(pl.col("node").is_in(self.names)) for table, rows in frames.items()}
        return {table: rows for table, rows in own.items() if len(rows)}


def bytes_per_sample(rounds, samples_per_s):
    return sum(len(body) for bodies in rounds for body in bodies) / len(rounds) / BATCH_S / samples_per_s


def _joined(periods):
    tables = {table for frames in periods for table in frames}
    return {table: pl.concat([each[table] for each in periods if table in each], how="diagonal") for table in tables}


def _moved(batch, seconds):
    for block in batch.tables.values():
        block.times = [time + seconds for time in block.times]
    return batch
