"""Detects repeated batches by their sequence numbers, in bounded memory."""

from collections import Counter
from heapq import nsmallest

from stallscope_collector import wire
from stallscope_correlator.common.settings.ingest import MOST_NODES_EVER
from stallscope_correlator.store.manifest import Manifest

RUNS_PER_NODE, RUNS_IN_ALL = 8, 8192
"""A run is one start of an agent. A node keeps `RUNS_PER_NODE`, or its share of `RUNS_IN_ALL` if that is more."""
RANGES_PER_RUN = 1024

Ranges = list[tuple[int, int]]


def note_if_new(stored: dict[str, Ranges], batch: wire.Batch) -> bool:
    """`stored` is kept in the order in which the runs last sent anything new."""
    key = f"{batch.node}/{batch.boot}"
    if any(start <= batch.sequence < end for start, end in stored.get(key, ())):
        return False
    stored[key] = _including(stored.pop(key, []), batch.sequence)[-RANGES_PER_RUN:]
    return True


def forget_oldest(manifest: Manifest) -> None:
    """Only the batch whose acknowledgement was lost comes again, and soon, so old runs need not be known."""
    latest, stored = manifest.latest, manifest.stored_batches
    for node in nsmallest(len(latest) - MOST_NODES_EVER, latest, key=latest.__getitem__):
        del latest[node]
    most, runs = max(RUNS_PER_NODE, RUNS_IN_ALL // max(len(latest), 1)), Counter[str]()
    for key in reversed([*stored]) if len(stored) > most else ():
        node = key.rpartition("/")[0]
        runs[node] += 1
        if runs[node] > most or node not in latest:
            del stored[key]


def _including(ranges: Ranges, number: int) -> Ranges:
    start = next((start for start, end in ranges if end == number), number)
    end = next((end for start, end in ranges if start == number + 1), number + 1)
    return sorted([(start, end), *(other for other in ranges if not start <= other[0] < end)])
