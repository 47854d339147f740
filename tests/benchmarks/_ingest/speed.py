"""CPU and memory under paced load."""

import asyncio
import time
from itertools import islice

import polars as pl

from stallscope_collector.batcher import BATCH_S
from stallscope_correlator.store.compaction import FILES_PER_MERGE, compact
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import servers
from tests.benchmarks._ingest.load import next_period, paced

MINUTE = 60 // BATCH_S
"""In rounds. Any minute of steady work has one merge of the newest files, and one roll-up."""


def peer(server, workload, rounds, warm_up):
    return asyncio.run(paced(server, workload.names, rounds, next_period(), warm_up))


def storing(folder, workload):
    """Requests, the log, flush and compaction."""
    with servers.stallscope(servers.STORING, folder, workload.names) as server:
        began = next_period()
        return asyncio.run(paced(server, workload.names, islice(workload.rounds(began), 3 + MINUTE), began, warm_up=3))


def whole(folder, workload, warm_up=MINUTE):
    """The cost of `stallscope serve`, and how far its results are behind the last batch."""
    workload.store_history(folder, began := next_period(len(workload.names) / 200))
    with servers.stallscope(servers.WHOLE, folder, workload.names) as server:
        rounds = islice(workload.rounds(began), warm_up + MINUTE)
        cost = asyncio.run(paced(server, workload.names, rounds, began, warm_up))
        assert server.metric("stallscope_correlator_failures_total") == 0, "a stage of the correlator failed"
        analysed = server.metric("stallscope_correlator_analysed_timestamp_seconds") or began
    with open_store(folder) as store:
        assert store.snapshot().files("ledger"), "no GPU time was booked"
    return cost, began + (warm_up + MINUTE) * BATCH_S - analysed


def later_merges(folder, workload):
    """The cores that it takes to merge the files of whole minutes, which a short run never comes to."""
    some = workload.names[:128]
    with open_store(folder) as store:
        with store.change() as change:
            for table, rows in workload.history[-1].items():
                own = rows.filter(pl.col("node").is_in(some))
                own = own.sort(*own.select(pl.col(pl.String)).columns[:2], "time")
                for minute in range(FILES_PER_MERGE):
                    change.append(table, own.with_columns(pl.col("time") + 60 * minute))
        before = time.process_time()
        compact(store)
    return (time.process_time() - before) / (60 * FILES_PER_MERGE) * len(workload.names) / len(some)
