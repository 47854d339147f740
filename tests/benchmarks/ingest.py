"""A simulated busy fleet reports to the real correlator over TLS, and to VictoriaMetrics and Prometheus.

Half of the nodes run jobs of one to eight GPUs that last 2 to 15 minutes. The rest run jobs of 2 to 128 nodes, and one
of those always has a fault. Each job's start and end reach the correlator 30 to 40 s late, through its inbox. One node
in a hundred sends each batch a minute late. The sender shares the machine.

A fleet is held when 99 % of its batches are acknowledged within 5 s, results are never more than 20 s behind, and no
stage fails. A part fails when its fleet is not held, or when it misses its target:

    speed    CPU and memory, as the median of several runs: half of VictoriaMetrics' CPU, and twice its memory
    growth   a tenth of the nodes against all: at most linear
    storm    a job on every GPU, and their one mount slows: no cycle over 5 s, and one page at most 5 s late
    late     ten minutes of one node's rows come at once: the same results, for under 5 % of a whole rerun's CPU
    largest  fleets of different sizes: 32,768 GPUs
    day      1/32 of the nodes at full speed: memory and files in the last quarter at most a fifth above the second
    disk     bytes for each sample, for 16 nodes and an hour: no more than VictoriaMetrics
    start    start-up with 13 days of files: at most a fifth more than without

These variables change the run:

    INGEST_PARTS                  the parts to run, with commas between
    INGEST_NODES                  the size of the fleet
    INGEST_RUNS                   the runs of `speed`
    INGEST_LARGEST, INGEST_TRIES  the nodes that `largest` must hold, and how many sizes it tries
    INGEST_MINUTES                the length of each try; `disk` takes six times as many
    INGEST_HOURS                  the length of `day`
"""

import asyncio
import os
import resource
import shutil
import tempfile
import time
from functools import cache
from itertools import count
from pathlib import Path

from tests.benchmarks._ingest import comparison, fleet, late_node, sizes, speed, start_up, storm, turnover
from tests.benchmarks._ingest.workload import HISTORY_S, Workload


def _setting(name, default):
    return type(default)(os.environ.get(f"INGEST_{name}", default))


ALL_PARTS = "speed", "growth", "storm", "late", "largest", "day", "disk", "start"
PARTS = _setting("PARTS", " ".join(ALL_PARTS)).replace(",", " ").split()
NODES, RUNS, LARGEST, TRIES = (
    _setting("NODES", 1024),
    _setting("RUNS", 3),
    _setting("LARGEST", 4096),
    _setting("TRIES", 3),
)
MINUTES, HOURS = _setting("MINUTES", 10), _setting("HOURS", 24.0)
FEW_NODES, NODES_FOR_A_DAY, NODES_FOR_SIZES = max(NODES // 10, 4), max(NODES // 32, 4), min(NODES, 16)
FLAT = 1.2


def run():
    if unknown := [part for part in PARTS if part not in ALL_PARTS]:
        raise SystemExit(f"there is no part called {', '.join(unknown)}. Known: {', '.join(ALL_PARTS)}.")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = _Benchmark(Path(scratch))
        met = {part: getattr(benchmark, part)() for part in PARTS}
    missed = ", ".join(part for part in met if not met[part])
    print(f"{benchmark.headline}{f'targets missed in: {missed}' if missed else 'every target that was tried is met'}")
    return not missed


class _Benchmark:
    def __init__(self, scratch):
        self._folders = (scratch / str(number) for number in count())
        self._workload = cache(lambda nodes: _workload(next(self._folders), nodes, minutes=2))
        self.headline = ""

    def speed(self):
        met, self.headline = comparison.run(self._folders, self._workload(NODES), RUNS)
        return met

    def growth(self):
        few, many = (asyncio.run(speed.whole(next(self._folders), self._workload(each))) for each in (FEW_NODES, NODES))
        cpu, memory, times = many.cost.cores / few.cost.cores, many.cost.peak_mb / few.cost.peak_mb, NODES / FEW_NODES
        print(f"{FEW_NODES} nodes were {few}\n{NODES} nodes were {many}")
        print(f"{times:.1f} times the nodes take {cpu:.1f} times the CPU and {memory:.1f} times the memory", flush=True)
        return max(cpu, memory) <= times and not few.troubles and not many.troubles

    def storm(self):
        return storm.run(self._folders, jobs=8 * NODES)

    def late(self):
        return late_node.run(self._folders, NODES)

    def largest(self):
        """Tries the target first, and then searches for the limit above or below it."""
        nodes, most_held, least_failed = LARGEST, 0, None
        for _ in range(TRIES):
            batches, data = next(self._folders), next(self._folders)
            result = asyncio.run(speed.whole(data, _workload(batches, nodes, minutes=1 + MINUTES)))
            print(f"{8 * nodes:,} GPUs for {MINUTES} minutes were {result}", flush=True)
            for folder in batches, data:
                shutil.rmtree(folder)
            most_held, least_failed = (most_held, nodes) if result.troubles else (nodes, least_failed)
            nodes = max((most_held + (least_failed or 2 * most_held)) // 8 * 4, 4)
        limit = f"{8 * least_failed:,} were not" if least_failed else "the limit was not found"
        print(f"{8 * most_held:,} GPUs were held (target {8 * LARGEST:,}), and {limit}")
        return most_held >= LARGEST

    def day(self):
        return turnover.run(self._folders, NODES_FOR_A_DAY, HOURS)

    def disk(self):
        found = sizes.bytes_per_sample(next(self._folders), NODES_FOR_SIZES, minutes=6 * MINUTES)
        print(f"on disk, {NODES_FOR_SIZES} nodes for {6 * MINUTES} minutes, in B a sample: ", end="")
        print(", ".join(f"{name} {size:.3f}" for name, size in found.items()), flush=True)
        return found["stallscope"] <= found["VictoriaMetrics"]

    def start(self):
        workload = _workload(next(self._folders), FEW_NODES, minutes=1)
        (short_s, few), (long_s, many) = (start_up.cpu_s(next(self._folders), workload, days) for days in (0, 13))
        print(f"start-up takes {short_s:.2f} CPU-s with {few} files, and {long_s:.2f} with 13 days in {many:,}")
        return long_s <= FLAT * short_s


def _workload(folder, nodes, minutes):
    """It has just ended, so that servers on the real clock take its rows."""
    seconds = HISTORY_S + 60 * minutes
    return Workload(folder, fleet.busy(nodes, seconds, began=int(time.time()) // 60 * 60 - seconds))
