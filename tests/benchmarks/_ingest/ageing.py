"""Whether a correlator gets heavier as it runs, or slower to start as its history grows."""

import os
import subprocess
import time
from statistics import median

from msgspec.structs import replace

from stallscope_collector import wire
from stallscope_correlator.app.pipeline import catch_up
from stallscope_correlator.store.compaction import MOST_MERGES
from stallscope_correlator.store.indexing import index
from stallscope_correlator.store.schemas import TELEMETRY
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import fleet, servers
from tests.benchmarks._ingest.load import connected
from tests.support.alerts import until
from tests.support.commands import eventually

STEP_S = 60
FILE_S = 900
"""A file for each table this often is about as many in all as 1,024 nodes leave."""
ANALYSED = "stallscope_correlator_analysed_timestamp_seconds"
CYCLED = "stallscope_incidents_updated_timestamp_seconds"


async def memory_mb(folder, nodes, minutes):
    """The median of each third of the run, and the peak. The clock moves on as soon as analysis has caught up."""
    plan, sizes = fleet.plan(nodes, minutes * 60), []
    names = plan.cluster.names["node"]
    fleet.store_records(folder, plan)
    command = *servers.ON_A_GIVEN_CLOCK, "--began", plan.began
    with servers.stallscope(command, folder, names, stdin=subprocess.PIPE, text=True) as server:

        async def measure_when_analysed(end):
            await until(lambda: (server.metric(ANALYSED) or 0) >= end)
            sizes.append(server.memory_mb("VmRSS"))

        async with connected(server, names) as send:
            for end, batches in fleet.batches(plan, STEP_S):  # Each is simulated while the last is being analysed.
                if end > plan.began + STEP_S:
                    await measure_when_analysed(end - STEP_S)
                await send([wire.encode(each) for each in sorted(batches, key=lambda b: names.index(b.node))])
                print(end + 1, file=server.process.stdin, flush=True)
        await measure_when_analysed(end)
        third = len(sizes) // 3
        return [median(sizes[at * third : (at + 1) * third]) for at in range(3)], server.memory_mb()


def start_up_s(folder, workload, days):
    """CPU time from the command to the end of its first cycle, the least of three, and the number of files."""
    workload.store_history(folder, int(time.time()) // 60 * 60)
    with open_store(folder) as store:
        catch_up(store, startup_grace_s=600)
        with store.change() as change:
            for part in {part.table: part for part in change.manifest.files if part.table in TELEMETRY}.values():
                _link_older(change, part, days)
        index(store)  # As the correlator that wrote them would have.
        files = len(store.manifest.paths())

    def start():
        with servers.stallscope(servers.WHOLE, folder, workload.names[:1]) as server:
            eventually(lambda: server.metric(CYCLED))
            return server.cpu_s()

    return min(start() for _ in range(3)), files


def _link_older(change, part, days):
    for first in range(part.first - days * 86_400, part.first - 2 * FILE_S, FILE_S):
        path = f"tables/{part.table}/{first}-older.parquet"
        os.link(change.folder / part.path, change.folder / path)
        older = replace(part, path=path, first=first, last=first + FILE_S - 1, merges=MOST_MERGES, stage="rolled_up")
        change.manifest.files.append(older)
