"""A fleet's batches, made once, kept on disk, and then sent to each server."""

import shutil
from collections import deque
from itertools import islice

import msgspec
import polars as pl

from stallscope_collector import wire
from stallscope_collector.batcher import BATCH_S
from stallscope_correlator.simulation import output
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import fleet, remote_write, scheduler

HISTORY_S = 120
LATE_NODES_EVERY, LATE_S = 100, 60
"""One node in so many sends each batch so late."""
SAMPLE_NODES = 128


class Workload:
    """The plan's first two minutes are stored, so that the analysis has a past. The rest are rounds of batches."""

    def __init__(self, folder, plan, with_late_nodes=True):
        self.plan, self._folder, self.began = plan, folder, plan.began + HISTORY_S
        self.names = plan.cluster.names["node"]
        self.periods = (plan.duration_s - HISTORY_S) // BATCH_S
        self._late = late_nodes(plan) if with_late_nodes else []
        self._delayed = deque()
        folder.mkdir()
        simulated = enumerate(output.telemetry(plan, BATCH_S))
        self._store_history(simulated)
        samples = size = 0
        for period, (sequence, frames) in enumerate(simulated):
            batches = delayed(self._delayed, self._batches(frames, sequence), self._late)
            bodies = [wire.encode(batches[name]) for name in self.names]
            (folder / f"round-{period}").write_bytes(msgspec.msgpack.encode(bodies))
            samples, size = samples + sum(map(remote_write.samples, batches.values())), size + sum(map(len, bodies))
        self.samples_per_s, self.bytes_per_sample = samples / self.periods / BATCH_S, size / samples

    def copy_history(self, folder):
        shutil.copytree(self._folder / "history", folder)

    def rounds(self, count=None):
        """Each round's bodies, in the order of `names`."""
        for period in range(count or self.periods):
            yield msgspec.msgpack.decode((self._folder / f"round-{period}").read_bytes())

    def _store_history(self, simulated):
        """Also keeps `sample_minute`, the last minute of some nodes."""
        scheduler.store_known(self.plan, self._folder / "history", self.began)
        with open_store(self._folder / "history") as store:
            for first_s in range(0, HISTORY_S, 60):
                late = self._late if first_s >= HISTORY_S - LATE_S else []
                periods = list(islice(simulated, 60 // BATCH_S))
                self._delayed.extend(
                    self._batches(of_nodes(frames, late), number) for number, frames in periods if late
                )
                on_time = [of_nodes(frames, sorted({*self.names} - {*late})) for _, frames in periods]
                with store.change() as change:
                    output.store_frames(change, on_time)
        self.sample_minute = [of_nodes(frames, self.names[:SAMPLE_NODES]) for frames in on_time]

    def _batches(self, frames, sequence):
        return by_node(fleet.of_the_nodes(self.plan, output.batches(frames, fleet.BOOT, sequence)))


def late_nodes(plan):
    return plan.cluster.names["node"][::LATE_NODES_EVERY]


def by_node(batches):
    return {batch.node: batch for batch in batches}


def delayed(queue, batches, late):
    """The batches of the late nodes join the queue, and the oldest in the queue take their place."""
    queue.append({name: batches[name] for name in late})
    return batches | queue.popleft()


def of_nodes(frames, names):
    own = {table: rows.filter(pl.col("node").is_in(names)) for table, rows in frames.items()}
    return {table: rows for table, rows in own.items() if len(rows)}
