"""Finds the job that has taken much of a part's traffic since the stall began."""

from collections import Counter

import numpy as np

from stallscope_correlator.analysis.allocation import holdings
from stallscope_correlator.analysis.allocation.grants import Grants
from stallscope_correlator.analysis.signals.arrays import mean_along, otherwise
from stallscope_correlator.analysis.signals.declaration import BLOCK_S, SignalGroup
from stallscope_correlator.analysis.signals.readings import Readings

WITHIN_S, BEFORE_S = 45, 25
"""It is looked for early in a stall, against the time just before."""
LEAST_SHARE, LEAST_GROWTH = 0.25, 2

LOADS = {"rdma_port": ("rdma_mib",), "mount": ("mount_operations", "mount_read_mib", "mount_written_mib")}
"""By table. An operation counts like a mebibyte, so that a storm of small ones shows."""


def aggressors(fleet: Readings, group: SignalGroup, keys: np.ndarray, began: int, end: int) -> list[tuple[str, float]]:
    """Each such job with its share, the largest first. `keys` are the devices under the part."""
    names = [name for name in LOADS.get(group.table, ()) if name in group.signals]
    if not names or end - began > WITHIN_S:
        return []
    grid = fleet.grid(group, range(began - BEFORE_S, end))
    rows = grid.rows_of(keys)
    load = np.sum([otherwise(grid[name][rows], 0) for name in names], axis=0)
    earlier, latest = mean_along(load[:, : BEFORE_S // BLOCK_S - 1], 1), load[:, -1]
    if not (earlier * LEAST_GROWTH < latest).any():
        return []
    seconds = range(end - BLOCK_S, end)
    spans = holdings.spans_of(fleet, Grants(fleet.snapshot, seconds), seconds).drop_nulls("job")
    largest = dict(spans.group_by("node", "job").len().sort("len", "job").select("node", "job").iter_rows())
    before, now = Counter[str | None](), Counter[str | None]()
    for node, was, has in zip(grid.devices["node"][rows], earlier.tolist(), latest.tolist(), strict=True):
        before[largest.get(node)] += was
        now[largest.get(node)] += has
    total = now.total()
    return [
        (job, load / total)
        for job, load in now.most_common()
        if job and load >= max(LEAST_SHARE * total, LEAST_GROWTH * before[job])
    ]
