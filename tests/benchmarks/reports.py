"""A quarter's `report all` as a page, on 8,192 simulated GPUs with a million jobs a year and no telemetry.

Each query that several reports share is computed once, so all of them must cost much less than each by itself.
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from stallscope_correlator.serving.reports.planning import reports
from stallscope_correlator.store.writer import open_store
from tests.benchmarks import _large_accounts, _large_store
from tests.support.commands import STALLSCOPE

NODES, UNTIL = 1024, 1_790_000_040
QUARTER = "--from", "2026-06-01", "--to", "2026-09-01"
MOST_SHARE = 0.5


def measure(name, folder, span=QUARTER):
    """CPU seconds."""
    with subprocess.Popen(
        [STALLSCOPE, "report", name, "--data", folder / "data", *span, "-o", folder / "r.html"]
    ) as run:
        _, status, usage = os.wait4(run.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def run():
    with TemporaryDirectory() as scratch:
        with open_store((folder := Path(scratch)) / "data") as store:
            _large_store.write(store, NODES, {}, UNTIL)
            with store.change() as change:
                _large_accounts.add_long_history(change, _large_store.plan(NODES, UNTIL), UNTIL)
        costs = {name: measure(name, folder) for name in (*reports(), "all")}
        costs["a year's usage"] = measure("usage", folder, ())
    for name, seconds in costs.items():
        print(f"{name:16}{seconds:6.1f} s of CPU")
    share = costs["all"] / sum(costs[name] for name in reports())
    print(f"All reports together take {share:.2f} of the CPU that they take one by one (target: {MOST_SHARE})")
    return share <= MOST_SHARE
