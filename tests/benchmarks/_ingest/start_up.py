"""Whether a correlator gets slower to start as its history grows."""

import os

from msgspec.structs import replace

from stallscope_correlator.app.pipeline import catch_up
from stallscope_correlator.store.compaction import MOST_MERGES
from stallscope_correlator.store.indexing import index
from stallscope_correlator.store.schemas import TELEMETRY
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import servers
from tests.support.commands import eventually

FILE_S = 900
"""A file for each table this often is about as many in all as 1,024 nodes leave."""
CYCLED = "stallscope_incidents_updated_timestamp_seconds"


def cpu_s(folder, workload, days):
    """CPU time from the command to the end of its first cycle, the least of three, and the number of files."""
    workload.copy_history(folder)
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
