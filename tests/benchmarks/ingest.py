"""A simulated fleet reports in real time to stallscope, VictoriaMetrics and Prometheus in turn.

INGEST_PARTS picks among speed, growth, largest, disk, hour and start. INGEST_NODES, INGEST_LARGEST and INGEST_MINUTES
change the sizes. stallscope checks TLS and a token for each node; its peers are spared both.
"""

import asyncio
import os
import resource
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import count, islice
from pathlib import Path

from tests.benchmarks._ingest import ageing, remote_write, servers, sizes, speed
from tests.benchmarks._ingest.speed import MINUTE
from tests.benchmarks._ingest.workload import Workload, bytes_per_sample

PARTS = os.environ.get("INGEST_PARTS", "speed growth largest disk hour start").replace(",", " ").split()
NODES = int(os.environ.get("INGEST_NODES", "1024"))
LARGEST = int(os.environ.get("INGEST_LARGEST", "0"))
"""Without it, as many nodes are tried as should take one core."""
MINUTES = int(os.environ.get("INGEST_MINUTES", "60"))
FEW_NODES, NODES_FOR_SIZES = NODES // 10, 16
LEAD, MOST_MB, FLAT, LONGEST_LAG_S = 2.5, 3000, 1.2, 10


def run():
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
        self.headline = ""

    def speed(self):
        fleet, (whole, lag_s) = self._fleet, self._whole
        print(f"{NODES} simulated nodes, {fleet.samples_per_s:,.0f} samples a second")
        # An hour old, because the peers get the same bodies one after the other.
        rounds = list(islice(fleet.rounds(int(time.time()) - 3600, remote_write.encode), MINUTE * 3 // 2))
        with servers.victoria_metrics(self._folder()) as server:
            victoria = speed.peer(server, fleet, rounds, warm_up=MINUTE // 2)
            self._print(f"VictoriaMetrics {servers.packaged_version('victoria-metrics')}", victoria)
        with servers.prometheus(self._folder()) as server:
            prometheus = speed.peer(server, fleet, rounds[: MINUTE * 3 // 4], warm_up=MINUTE // 4)
            self._print(f"Prometheus {servers.packaged_version('prometheus')}", prometheus)
        ingest, merges = speed.storing(self._folder(), fleet), speed.later_merges(self._folder(), fleet)
        self._print("stallscope, ingest alone", ingest := ingest._replace(cores=ingest.cores + merges))
        self._print("stallscope, all of it", whole := whole._replace(cores=whole.cores + merges))
        print(f"both include {merges:.3f} cores for later merges, timed apart; results are {lag_s:.0f} s behind")
        ours, theirs = fleet.bytes_per_sample, bytes_per_sample(rounds, fleet.samples_per_s)
        print(f"on the wire: {ours:.2f} B a sample, {theirs / ours:.1f} times below remote write (target {LEAD})")
        lead, share = victoria.cores / ingest.cores, whole.cores / victoria.cores
        self.headline = (
            f"ingest takes {lead:.2f} times less CPU than VictoriaMetrics (target {LEAD}), and the whole correlator "
            f"{share:.2f} of its CPU (target 1) in {whole.peak_mb:,.0f} MB (target {MOST_MB:,}); "
        )
        return min(lead, theirs / ours) >= LEAD and share < 1 and whole.peak_mb < MOST_MB and lag_s <= LONGEST_LAG_S

    def growth(self):
        many, few = self._whole[0], self._few
        cpu, memory, times = many.cores / few.cores, many.peak_mb / few.peak_mb, NODES / FEW_NODES
        print(f"{FEW_NODES} nodes take {few.cores:.3f} cores and {few.peak_mb:,.0f} MB")
        print(f"{times:.1f} times the nodes take {cpu:.1f} times the CPU and {memory:.1f} times the memory", flush=True)
        return max(cpu, memory) <= times

    def largest(self):
        nodes = LARGEST or min(round(NODES / self._whole[0].cores / 256) * 256, 4 * NODES)
        cost, lag_s = speed.whole(self._folder(), Workload(nodes, 2 * MINUTE))
        print(
            f"{nodes} nodes were {'held' if cost.p99_s < 5 and lag_s <= LONGEST_LAG_S else 'NOT held'} for a minute: "
            f"{cost.cores:.2f} cores, {cost.peak_mb:,.0f} MB, p99 {cost.p99_s:.1f} s, results {lag_s:.0f} s behind"
        )
        return True  # It has no target.

    def disk(self):
        found = self._sizes
        print(f"on disk, {NODES_FOR_SIZES} nodes for {MINUTES} minutes, in B a sample: ", end="")
        print(", ".join(f"{name} {size:.3f}" for name, size in found.items()), flush=True)
        return found["stallscope"] <= found["VictoriaMetrics"]

    def hour(self):
        thirds, peak = asyncio.run(ageing.memory_mb(self._folder(), FEW_NODES, MINUTES))
        print(f"{FEW_NODES} nodes for {MINUTES} minutes on an injected clock, in steps of {ageing.STEP_S} s: ", end="")
        print(f"{', '.join(f'{size:,.0f}' for size in thirds)} MB in each third, and {peak:,.0f} at most", flush=True)
        return thirds[2] <= FLAT * thirds[1]

    def start(self):
        workload = Workload(FEW_NODES, periods=1)
        (short_s, few), (long_s, many) = (ageing.start_up_s(self._folder(), workload, days) for days in (0, 13))
        print(f"start-up takes {short_s:.2f} CPU-s with {few} files, and {long_s:.2f} with 13 days in {many:,}")
        return long_s <= FLAT * short_s

    @cached_property
    def _fleet(self):
        return Workload(NODES, 2 * MINUTE)

    @cached_property
    def _whole(self):
        return speed.whole(self._folder(), self._fleet)

    @cached_property
    def _few(self):
        """This leaves the machine nearly idle, so sizes, which no load can change, are measured meanwhile."""
        workload = Workload(FEW_NODES, 2 * MINUTE)
        with ThreadPoolExecutor(1) as beside:
            measured = beside.submit(speed.whole, self._folder(), workload)
            if "disk" in PARTS:
                _ = self._sizes
            return measured.result()[0]

    @cached_property
    def _sizes(self):
        return sizes.bytes_per_sample(self._folder(), NODES_FOR_SIZES, MINUTES)

    def _folder(self):
        return next(self._folders)

    def _print(self, name, cost):
        print(
            f"{name:40} {cost.cores:5.3f} cores, {cost.cores / self._fleet.samples_per_s * 1e6:4.2f} CPU-s a million "
            f"samples, {cost.peak_mb:5,.0f} MB, acknowledged in {cost.median_s:.2f} s (p99 {cost.p99_s:.2f})",
            flush=True,
        )
