"""Many one-GPU jobs stall at once on one mount. That must give one page, hardly later than for a single job."""

import asyncio
from typing import NamedTuple

from stallscope_correlator.simulation.plan import BEGAN
from tests.benchmarks._ingest import fleet, speed
from tests.benchmarks._ingest.workload import HISTORY_S, Workload
from tests.support.alerts import receiving

HEALTHY_S, STALLED_S = 30, 90
WARM_UP = 4
LONGEST_CYCLE_S, MOST_EXTRA_DELAY_S = 5, 5


class Storm(NamedTuple):
    run: speed.WholeRun
    delays_s: list[float]
    """From the start of the fault to each page."""


def run(folders, jobs):
    one, many = (asyncio.run(_storm(folders, count)) for count in (1, jobs))
    for count, storm in ((1, one), (jobs, many)):
        pages = ", ".join(f"after {delay_s:.1f} s" for delay_s in storm.delays_s[:5]) or "none"
        print(f"one-GPU jobs that stall: {count:,}. Pages: {len(storm.delays_s)} ({pages}). {storm.run}", flush=True)
    if len(one.delays_s) != 1 or len(many.delays_s) != 1:
        return False
    extra_s = many.delays_s[0] - one.delays_s[0]
    print(f"the page comes {extra_s:.1f} s later (target {MOST_EXTRA_DELAY_S}); target for a cycle {LONGEST_CYCLE_S} s")
    return extra_s <= MOST_EXTRA_DELAY_S and many.run.longest_cycle_s <= LONGEST_CYCLE_S and not many.run.troubles


async def _storm(folders, jobs):
    fault_s, arrivals, started = HISTORY_S + HEALTHY_S, [], []
    plan = fleet.one_gpu_jobs(jobs, fault_s + STALLED_S, BEGAN, fault_s)
    workload = Workload(next(folders), plan, with_late_nodes=False)

    async def note_arrivals():
        while True:
            arrivals.extend(started[0].now() for _ in _pages(receiver)[len(arrivals) :])
            await asyncio.sleep(0.1)

    async with receiving() as receiver:
        (url_file := next(folders)).write_text(f"{receiver.url}/hook")
        noting = asyncio.create_task(note_arrivals())
        result = await speed.whole(next(folders), workload, WARM_UP, ("--webhook-file", url_file), started.append)
        noting.cancel()
    return Storm(result, [arrival - plan.began - fault_s for arrival in arrivals])


def _pages(receiver):
    sent = {body["id"]: body for body in receiver.bodies("/hook")}.values()
    return [each for each in sent if each["status"] == "firing" and each["labels"]["severity"] != "notice"]
