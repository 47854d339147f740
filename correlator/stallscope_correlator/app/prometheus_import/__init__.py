"""Imports history from Prometheus, whether or not a correlator is running: fetches its rows, and analyses them."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from stallscope_correlator.analysis.driver.imported import analyse_day
from stallscope_correlator.inputs.prometheus import earlier_imports
from stallscope_correlator.store import inbox
from stallscope_correlator.store.database import Snapshot

MOST_PROCESSES = 4
"""Each holds a day's results in memory."""
DAYS_A_PROCESS = 2
"""For fewer, starting one costs more than it saves."""


def analyse(folder: Path, days: Sequence[int], startup_grace_s: int, after_day: Callable[[], object]) -> None:
    """Replace each day's results where they differ."""
    for day in days:
        if rows := earlier_imports.missing_rows(Snapshot.of(folder), day):
            inbox.submit_import(folder, rows)
    results_of = partial(analyse_day, partial(Snapshot.of, folder), startup_grace_s)
    count = max(min(len(days) // DAYS_A_PROCESS, len(os.sched_getaffinity(0)), MOST_PROCESSES), 1)
    with ExitStack() as stack:
        pool = count > 1 and stack.enter_context(ProcessPoolExecutor(count, multiprocessing.get_context("spawn")))
        for first in range(0, len(days), count):
            # All wait for the slowest, because storing a day may delete files that another still reads.
            for results in list((pool.map if pool else map)(results_of, days[first : first + count])):
                inbox.submit_import(folder, results)
                after_day()
