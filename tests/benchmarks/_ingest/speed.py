"""CPU and memory under paced load, and whether the correlator keeps up."""

import asyncio
import time
from typing import NamedTuple

import polars as pl

from stallscope_collector.batcher import BATCH_S
from stallscope_correlator.store.compaction import FILES_PER_MERGE, compact
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import servers
from tests.benchmarks._ingest.load import Cost, paced
from tests.benchmarks._ingest.scheduler import LateScheduler
from tests.benchmarks._ingest.workload import SAMPLE_NODES
from tests.support.commands import eventually

MINUTE = 60 // BATCH_S
"""In rounds. Any minute of steady work has one merge of the newest files, and one roll-up."""
LONGEST_ACKNOWLEDGEMENT_S = BATCH_S
LONGEST_LAG_S = 20
"""Five seconds for a batch, ten of waiting for a late node, and five for a cycle."""
LAG_EVERY_S, SCHEDULER_EVERY_S = 7, 10


class WholeRun(NamedTuple):
    cost: Cost
    lag_s: float
    """The most by which results were behind the clock."""
    longest_cycle_s: float
    failures: int

    @property
    def troubles(self):
        """Why the fleet was not held, if it was not."""
        checks = {
            "ingest fell behind": self.cost.p99_s >= LONGEST_ACKNOWLEDGEMENT_S,
            "the analysis fell behind": self.lag_s > LONGEST_LAG_S,
            "a stage failed": self.failures > 0,
        }
        return [name for name, happened in checks.items() if happened]

    def __str__(self):
        verdict = f"NOT held ({', '.join(self.troubles)})" if self.troubles else "held"
        return (
            f"{verdict}: {self.cost.cores:.2f} cores, {self.cost.peak_mb:,.0f} MB, p99 {self.cost.p99_s:.1f} s, "
            f"results at most {self.lag_s:.0f} s behind, longest cycle {self.longest_cycle_s:.1f} s"
        )


def peer(server, workload, rounds, warm_up):
    return asyncio.run(paced(server, workload.names, rounds, warm_up))


def storing(folder, workload):
    """Requests, the log, flush and compaction."""
    with servers.on_injected_clock(servers.STORING, folder, workload.names, workload.began) as server:
        return asyncio.run(paced(server, workload.names, workload.rounds(3 + MINUTE), 3, workload.began))


async def whole(folder, workload, warm_up=MINUTE, options=(), on_start=lambda server: None):
    """Sends all rounds to the whole correlator in real time, while the scheduler reports late."""
    workload.copy_history(folder)
    measured_from, scheduler, lags = (
        workload.began + warm_up * BATCH_S,
        LateScheduler(workload.plan, folder, workload.began),
        [],
    )

    def note_lag(now):
        analysed = server.metric(servers.ANALYSED) or workload.began
        lags.extend([now - analysed] if now >= measured_from else [])

    async def every(period_s, work):
        while True:
            await asyncio.sleep(period_s)
            await asyncio.to_thread(work, server.now())

    with servers.on_injected_clock((*servers.CORRELATOR, *options), folder, workload.names, workload.began) as server:
        eventually(lambda: (server.metric(servers.ANALYSED) or 0) >= workload.began - LONGEST_LAG_S, patience_s=1200)
        on_start(server)
        async with asyncio.TaskGroup() as group:
            beside = [
                group.create_task(every(*each))
                for each in ((LAG_EVERY_S, note_lag), (SCHEDULER_EVERY_S, scheduler.report))
            ]
            cost = await paced(server, workload.names, workload.rounds(), warm_up, workload.began)
            for task in beside:
                task.cancel()
        failures = server.metric("stallscope_correlator_failures_total")
    assert Snapshot.of(folder).files("ledger"), "no GPU time was booked"
    return WholeRun(cost, max(lags, default=float("inf")), server.longest_cycle_s(measured_from), failures)


def later_merges(folder, workload):
    """The cores that it takes to merge the files of whole minutes, which a short run never comes to.

    The sample is repeated to the fleet's size, because that decides which files are merged at all.
    """
    copies = range(max(len(workload.names) // SAMPLE_NODES, 1))
    with open_store(folder) as store:
        with store.change() as change:
            for table in {table for frames in workload.sample_minute for table in frames}:
                own = pl.concat((each[table] for each in workload.sample_minute if table in each), how="diagonal")
                own = pl.concat(own.with_columns(pl.col("node") + f"-{copy}") for copy in copies)
                own = own.sort(*own.select(pl.col(pl.String)).columns[:2], "time")
                for minute in range(FILES_PER_MERGE):
                    change.append(table, own.with_columns(pl.col("time") + 60 * minute))
        before = time.process_time()
        compact(store)
    return (time.process_time() - before) / (60 * FILES_PER_MERGE)
