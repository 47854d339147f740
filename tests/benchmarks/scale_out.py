"""Simulated fleets on real Dask workers of one thread each. SCALE_OUT_PARTS picks from two parts.

`reanalysis` compares one worker with two, and needs two idle cores. SCALE_OUT_NODES and SCALE_OUT_MINUTES size it.
`coordinator` measures what is left for the correlator itself, on fleets of up to SCALE_OUT_LARGEST nodes.
"""

import os
import shutil
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from stallscope_correlator.analysis.driver.requests import reanalyse
from stallscope_correlator.analysis.driver.shards import Shards
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE
from stallscope_correlator.store.housekeeping.workers import open_workers
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import coordinator, fleet
from tests.support.dask import real_dask
from tests.support.reanalysis import RESULTS, analyse, results

PARTS = os.environ.get("SCALE_OUT_PARTS", "reanalysis,coordinator").split(",")
NODES = int(os.environ.get("SCALE_OUT_NODES", "256"))
MINUTES = int(os.environ.get("SCALE_OUT_MINUTES", "20"))
LARGEST = int(os.environ.get("SCALE_OUT_LARGEST", "1024"))
LEAST_SPEED_UP = 1.5
COMPARED = {name: RESULTS[name] for name in ("stalls", "ledger")}


def run():
    parts = {"reanalysis": _reanalysis, "coordinator": partial(coordinator.run, nodes=LARGEST)}
    if unknown := [part for part in PARTS if part not in parts]:
        raise SystemExit(f"there is no part called {', '.join(unknown)}. Known: {', '.join(parts)}.")
    met = True
    for part in PARTS:
        with (
            TemporaryDirectory() as scratch,
            real_dask(Path(scratch, "dask"), workers=1, tls=True, environment={"POLARS_MAX_THREADS": "1"}) as dask,
        ):
            met &= parts[part](Path(scratch), dask)
    return met


def _reanalysis(folder, dask):
    _store(history := folder / "history", NODES, MINUTES)
    _store(warm_up := folder / "warm-up", 16, 4)
    with open_workers(dask.settings) as workers:
        _reanalyse(warm_up, workers)  # The worker has then done its imports.
        one, same_with_one = _throughput("one worker", history, workers)
        dask.start_worker("worker2")
        dask.wait_for("worker2")
        _reanalyse(warm_up, workers)
        two, same_with_two = _throughput("two workers", history, workers)
    same = same_with_one and same_with_two
    print(
        f"simulated: two workers reanalyse {two / one:.2f} times as fast as one (target {LEAST_SPEED_UP}), with "
        f"{'the same' if same else 'OTHER'} stalls and ledger as one process"
    )
    return same and two / one >= LEAST_SPEED_UP


def _store(folder, nodes, minutes):
    plan = fleet.busy(nodes, 60 * minutes)
    fleet.store_records(folder, plan)
    with open_store(folder) as store, store.change() as change:
        for frames in output.telemetry(plan, 60):
            output.store_frames(change, [frames])
    analyse(folder)


def _reanalyse(folder, workers):
    reanalyse(folder, 0, 2**32, 600, shards := Shards(lambda: workers))
    assert shards.steps, "the workers took no step"


def _throughput(title, history, workers):
    """In hours of one GPU for each second."""
    folder, began = shutil.copytree(history, history.with_name(title)), time.monotonic()
    _reanalyse(folder, workers)
    took_s = time.monotonic() - began
    speed = NODES * GPUS_PER_NODE * MINUTES / 60 / took_s
    print(f"{title}: {speed:.1f} GPU-hours a second ({took_s:.1f} s)", flush=True)
    return speed, results(folder, COMPARED) == results(history, COMPARED)
