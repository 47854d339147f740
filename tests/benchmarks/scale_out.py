"""Work on a simulated fleet's history, by real Dask workers of one thread each.

SCALE_OUT_NODES and SCALE_OUT_MINUTES size the history that one and two workers reanalyse. Two need two idle cores.
SCALE_OUT_SMALL is the fleet that grows tenfold.
"""

import os
import shutil
import time
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from stallscope_correlator.analysis.reanalysis.run import reanalyse

from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE
from stallscope_correlator.store.housekeeping.table_task import roll_up_and_compact, split_by_table
from stallscope_correlator.store.housekeeping.workers import open_workers
from stallscope_correlator.store.staging import StagingArea
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import fleet
from tests.support.dask import real_dask
from tests.support.reanalysis import RESULTS, analyse, results

NODES = int(os.environ.get("SCALE_OUT_NODES", "32"))
MINUTES = int(os.environ.get("SCALE_OUT_MINUTES", "40"))
SMALL = int(os.environ.get("SCALE_OUT_SMALL", "32"))
BEGAN = 1_790_002_800
LEAST_SPEED_UP, MOST_GROWTH = 1.5, 12
COMPARED = {name: RESULTS[name] for name in ("stalls", "ledger")}


def run():
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with (
            real_dask(folder / "dask", workers=1, tls=True, environment={"POLARS_MAX_THREADS": "1"}) as dask,
            open_workers(dask.settings) as workers,
        ):
            _work_per_task(folder / "warm-up", 4, workers)
            small, large = (_work_per_task(folder / str(nodes), nodes, workers) for nodes in (SMALL, 10 * SMALL))
            growth = {name: large[name] / small[name] for name in small}
            print(f"CPU-seconds for a task, at {SMALL * GPUS_PER_NODE:,} and {10 * SMALL * GPUS_PER_NODE:,} GPUs:")
            for name, factor in growth.items():
                print(f"  {name}: {small[name]:.2f} and {large[name]:.2f} ({factor:.1f} times)")

            _store(history := folder / "history", NODES, MINUTES * 60, output.FILE_S)
            analyse(history)
            one, same_with_one = _throughput("one worker", history, workers)
            dask.start_worker("worker2")
            dask.wait_for("worker2")
            for warm_up in [_Timed(workers).submit(partial(time.sleep, 1)) for _ in range(4)]:
                warm_up.result()  # The new worker has then done its imports.
            two, same_with_two = _throughput("two workers", history, workers)
            _, same_unguided = _throughput("two workers, every guess wrong", history, workers, guesses=False)

    same = same_with_one and same_with_two and same_unguided
    print(
        f"simulated: two workers reanalyse {two / one:.2f} times as fast as one, with "
        f"{'the same' if same else 'OTHER'} stalls and ledger; "
        f"a tenfold fleet makes a task at most {max(growth.values()):.1f} times as costly"
    )
    return same and two / one >= LEAST_SPEED_UP and max(growth.values()) <= MOST_GROWTH


def _store(folder, nodes, seconds, seconds_each):
    plan = fleet.plan(nodes, seconds, BEGAN)
    with open_store(folder) as store, store.change() as change:
        output.store_records(change, [plan])
        for frames in output.telemetry(plan, seconds_each):
            output.store_frames(change, [frames])


def _reanalyse(folder, workers):
    reanalyse(folder, 0, BEGAN + 86_400, 600, workers, lambda *_: None)


def _throughput(title, history, workers, guesses=True):
    """In hours of one GPU for each second, from the command's start to its swap."""
    folder = shutil.copytree(history, history.with_name(title))
    for state in () if guesses else (folder / "states").iterdir():
        state.write_bytes(b"")
    timed, began = _Timed(workers), time.monotonic()
    _reanalyse(folder, timed)
    took_s = time.monotonic() - began
    speed = NODES * GPUS_PER_NODE * MINUTES / 60 / took_s
    tasks = f"{len(timed.cpu_s)} tasks of {sum(timed.cpu_s):.1f} CPU-seconds in all"
    print(f"{title}: {speed:.2f} GPU-hours a second ({took_s:.1f} s; {tasks})")
    return speed, results(folder, COMPARED) == results(history, COMPARED)


def _work_per_task(folder, nodes, workers):
    _store(minute := folder / "minute", nodes, 60, 5)
    with open_store(minute) as store:
        upkeep = _Timed(workers)
        for table, share in split_by_table(store.snapshot()).items():
            upkeep.submit(partial(roll_up_and_compact, share, StagingArea(share, table))).result()
    _store(history := folder / "history", nodes, 180, 180)
    analyse(history)
    _reanalyse(history, pieces := _Timed(workers))
    return {
        "a minute's roll-up and compaction, largest table": max(upkeep.cpu_s),
        "a minute's roll-up and compaction, all tables": sum(upkeep.cpu_s),
        "reanalysis of three minutes": sum(pieces.cpu_s),
    }


class _Timed:
    """Notes the CPU time that each task took on its worker."""

    def __init__(self, workers):
        self.cpu_s = []
        self.slots = workers.slots
        self._workers = workers

    def submit(self, task):
        def unwrap(timed):
            if timed.exception():
                return outcome.set_exception(timed.exception())
            self.cpu_s.append(timed.result()[1])
            return outcome.set_result(timed.result()[0])

        outcome = Future()
        self._workers.submit(partial(_with_cpu_time, task)).add_done_callback(unwrap)
        return outcome


def _with_cpu_time(task):
    began = time.process_time()
    return task(), time.process_time() - began
