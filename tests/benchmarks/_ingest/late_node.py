"""One node's rows come ten minutes late. That must cost little, and give the results of rows that came on time."""

import asyncio
import time

from stallscope_collector import wire
from stallscope_collector.batcher import BATCH_S
from stallscope_correlator.simulation import output
from stallscope_correlator.store import manifest
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._accuracy.trial import analyse
from tests.benchmarks._ingest import fleet, servers
from tests.benchmarks._ingest.load import connected
from tests.benchmarks._ingest.workload import HISTORY_S, of_nodes

LATE_S, AFTER_S = 600, 15
"""The clock stands so long after the last row, so that the analysis no longer waits for the late node."""
QUIET_S = 8
MOST_SHARE = 0.05
PROVISIONAL_S = 60
RESULTS = (
    "SELECT job, node, state, sum(gpu_ms) FROM ledger WHERE epoch(time) < $until GROUP BY ALL",
    "SELECT job, cause, part, epoch(start_time), least(epoch(end_time), $until) FROM stalls "
    "WHERE epoch(start_time) < $until",
)


def run(folders, nodes):
    plan, on_time, late = fleet.busy(nodes, HISTORY_S + LATE_S), next(folders), next(folders)
    node, end = _node_of_small_jobs(plan), plan.began + plan.duration_s
    bodies = _store(plan, node, on_time, late)
    with open_store(on_time) as store:
        before = time.process_time()
        analyse(store)
        rerun_s = time.process_time() - before
    expected = _results(on_time, end)
    with servers.on_injected_clock(servers.QUICK_CORRELATOR, late, [node], end + AFTER_S) as server:
        _until_quiet(server, end)
        assert _results(late, end) != expected, "the late node's rows change nothing"
        idle_cpu_s, idle_s = _cost(server, end, [])
        cpu_s, took_s = _cost(server, end, bodies)
    # Idle cycles cost as much with the late rows as without them.
    added_s, different = cpu_s - idle_cpu_s * took_s / idle_s, len(_results(late, end) ^ expected)
    print(
        f"ten late minutes of one node of {plan.cluster.nodes:,} take {added_s:.2f} CPU-s, {added_s / rerun_s:.1%} of "
        f"the {rerun_s:.1f} to analyse the cluster again (target {MOST_SHARE:.0%}); "
        f"{different} of {len(expected):,} rows of results differ",
        flush=True,
    )
    return added_s < MOST_SHARE * rerun_s and not different


def _node_of_small_jobs(plan):
    """A rerun of a large job rightly costs in proportion to that job."""
    small = plan.placement.gpu["gpus_per_node"] == 2
    return plan.cluster.names["node"][plan.cluster.gpu_node[small][0]]


def _store(plan, node, on_time, late):
    """Returns the batches that the second directory lacks."""
    names, periods = plan.cluster.names["node"], enumerate(output.telemetry(plan, BATCH_S))
    others, bodies, minute = [name for name in names if name != node], [], {on_time: [], late: []}
    for folder in minute:
        fleet.store_records(folder, plan)
    for sequence, frames in periods:
        is_late = sequence * BATCH_S >= HISTORY_S
        minute[on_time].append(of_nodes(frames, names))
        minute[late].append(of_nodes(frames, others if is_late else names))
        bodies += map(wire.encode, output.batches(of_nodes(frames, [node]), fleet.BOOT, sequence) if is_late else ())
        for folder, rows in minute.items() if len(minute[late]) * BATCH_S == 60 else ():
            with open_store(folder) as store, store.change() as change:
                output.store_frames(change, rows)
            rows.clear()
    return bodies


def _cost(server, end, bodies):
    """CPU time and real time, from sending these until the correlator has finished with them."""

    async def send_all():
        async with connected(server, [name for name in server.tokens if name != "reader"]) as send:
            for body in bodies:
                await send([body])

    cpu_s, began = server.cpu_s(), time.monotonic()
    asyncio.run(send_all())
    server.set_clock(server.now() + BATCH_S)
    _until_quiet(server, end)
    return server.cpu_s() - cpu_s, time.monotonic() - began


def _until_quiet(server, end):
    """Until results reach the end, and cycles go by that write no file."""
    written = set()
    while True:
        cycles = len(server.cycles())
        time.sleep(QUIET_S)
        paths = manifest.read(server.folder).paths()
        if paths <= written and len(server.cycles()) > cycles + 2 and (server.metric(servers.ANALYSED) or 0) >= end - 1:
            return
        written |= paths


def _results(folder, end):
    with open_views(folder, used_in=" ".join(RESULTS)) as views:
        return {row for query in RESULTS for row in views.execute(query, {"until": end - PROVISIONAL_S}).fetchall()}
