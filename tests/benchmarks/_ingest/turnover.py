"""Hours of job turnover on an injected clock. Memory and the count of files must level off."""

import asyncio
from collections import deque
from statistics import median

from stallscope_collector import wire
from stallscope_collector.clock import HOUR
from stallscope_correlator.store import manifest
from tests.benchmarks._ingest import fleet, scheduler, servers
from tests.benchmarks._ingest.load import connected
from tests.benchmarks._ingest.workload import LATE_S, by_node, delayed, late_nodes
from tests.support.alerts import until

STEP_S, AFTER_S = LATE_S, 15
"""The clock stands so long after each step, so that the analysis no longer waits for the late nodes."""
FLAT = 1.2


def run(folders, nodes, hours):
    plan = fleet.busy(nodes, round(hours * HOUR / STEP_S) * STEP_S)
    memory_mb, files = zip(*asyncio.run(_measure(next(folders), plan)), strict=True)
    print(f"{plan.cluster.nodes} nodes for {hours:g} hours on an injected clock; medians of each quarter:")
    met = True
    for name, values in (("MB", memory_mb), ("files", files)):
        quarters = [median(values[at * len(values) // 4 : (at + 1) * len(values) // 4]) for at in range(4)]
        print(f"  {', '.join(f'{each:,.0f}' for each in quarters)} {name}, and at most {max(values):,.0f}", flush=True)
        # Steady growth from nothing would make the last quarter 2.3 times the second.
        met &= quarters[3] <= FLAT * quarters[1]
    return met


async def _measure(folder, plan):
    """Memory and files after each step. The clock moves on as soon as the analysis has caught up."""
    names, late, queue, sizes = plan.cluster.names["node"], late_nodes(plan), deque([{}]), []
    scheduler.store_known(plan, folder, plan.began)
    reporter = scheduler.LateScheduler(plan, folder, plan.began)
    with servers.on_injected_clock(servers.QUICK_CORRELATOR, folder, names, plan.began) as server:
        async with connected(server, names) as send:
            for end, batches in fleet.batches(plan, STEP_S):
                own = by_node(batches)
                due = delayed(queue, own, late)
                # In the first step the late nodes have nothing to send yet.
                await send(
                    [None if name in late and due[name] is own[name] else wire.encode(due[name]) for name in names]
                )
                server.set_clock(end + AFTER_S)
                await asyncio.to_thread(reporter.report, end)
                await until(lambda end=end: (server.metric(servers.ANALYSED) or 0) >= end - 1)
                sizes.append((server.memory_mb("VmRSS"), len(manifest.read(folder).paths())))
                if (elapsed_s := end - plan.began) % HOUR == 0:
                    print("hour {}: {:,.0f} MB, {:,} files".format(elapsed_s // HOUR, *sizes[-1]), flush=True)
        assert server.metric("stallscope_correlator_failures_total") == 0, "a stage of the correlator failed"
    return sizes
