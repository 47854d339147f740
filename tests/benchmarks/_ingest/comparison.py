"""The same batches go to VictoriaMetrics, Prometheus and stallscope in turn, several times."""

import asyncio
from collections import defaultdict
from statistics import median

from stallscope_collector import wire
from stallscope_collector.batcher import BATCH_S
from tests.benchmarks._ingest import remote_write, servers, speed
from tests.benchmarks._ingest.speed import MINUTE

INGEST, WHOLE, VICTORIA, PROMETHEUS = (
    "stallscope, ingest alone",
    "stallscope, all of it",
    "VictoriaMetrics",
    "Prometheus",
)
MOST_CPU, MOST_MEMORY, LEAD = 0.5, 2, 2.5


def run(folders, workload, runs):
    """Returns whether the targets are met, and the headline."""
    versions = ", ".join(f"{name} {servers.packaged_version(name)}" for name in ("victoria-metrics", "prometheus"))
    print(f"{len(workload.names)} simulated nodes, {workload.samples_per_s:,.0f} samples a second; {versions}")
    rounds = [[remote_write.encode(wire.decode(body)) for body in each] for each in workload.rounds(MINUTE * 3 // 2)]
    merges, costs, held = speed.later_merges(next(folders), workload), defaultdict(list), True
    for number in range(runs):
        with servers.victoria_metrics(next(folders)) as server:
            costs[VICTORIA].append(speed.peer(server, workload, rounds, warm_up=MINUTE // 2))
        with servers.prometheus(next(folders)) as server:
            costs[PROMETHEUS].append(speed.peer(server, workload, rounds[: MINUTE * 3 // 4], warm_up=MINUTE // 4))
        ingest, whole = speed.storing(next(folders), workload), asyncio.run(speed.whole(next(folders), workload))
        for name, cost in ((INGEST, ingest), (WHOLE, whole.cost)):
            costs[name].append(cost._replace(cores=cost.cores + merges))
        print(f"run {number + 1}: {whole}", flush=True)
        held &= not whole.troubles
    print(f"Median and range of {runs} runs. stallscope's include {merges:.3f} cores for later merges, timed apart.")
    for name, own in costs.items():
        cores, peak_mb, _, p99_s = zip(*own, strict=True)
        print(f"{name:26} {_spread(cores, '.3f')} cores, {_spread(peak_mb, ',.0f')} MB, p99 {_spread(p99_s)} s")

    def ratios(name, measure):
        pairs = zip(costs[name], costs[VICTORIA], strict=True)
        return [getattr(ours, measure) / getattr(theirs, measure) for ours, theirs in pairs]

    theirs = sum(len(body) for bodies in rounds for body in bodies) / len(rounds) / BATCH_S / workload.samples_per_s
    ours = workload.bytes_per_sample
    print(f"on the wire: {ours:.2f} B a sample, {theirs / ours:.1f} times below remote write (target {LEAD})")
    cpu, memory = ratios(WHOLE, "cores"), ratios(WHOLE, "peak_mb")
    headline = (
        f"the whole correlator takes {_spread(cpu)} of VictoriaMetrics' CPU (target {MOST_CPU}) and {_spread(memory)} "
        f"times its memory (target {MOST_MEMORY}), and ingest alone {_spread(ratios(INGEST, 'cores'))} of its CPU; "
    )
    return held and theirs / ours >= LEAD and median(cpu) <= MOST_CPU and median(memory) <= MOST_MEMORY, headline


def _spread(values, form=".2f"):
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
