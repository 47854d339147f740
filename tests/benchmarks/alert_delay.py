"""From a simulated fault's start to its alert in a real Alertmanager, by the wall clock; and a healthy day's alerts."""

import asyncio
import math
import tempfile
import time
from pathlib import Path

from stallscope_correlator.analysis import risks
from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import AlertSettings, DestinationSettings
from stallscope_correlator.incidents.replay import IncidentReplay
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.plan import BEGAN
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import fleet
from tests.support.alerts import SMALL_JOB, Alertmanager, cluster, post, receiving, store_records

BATCH_S, PAST_S, LENGTH_S = 5, 60, 150
TRAINING = {"shape": "language", "nodes": 2, "start_s": -1000, "mount": 1, "checkpoint_every_s": 1e6}
# Each begins just after a batch has closed, which is the worst time. By cause: what it is, its target, and the fault.
FAULTS = {
    "storage": ("slowdown", 30, {"knob": "slow_mount", "on": "mount", "strength": 40, "job": 0, "start_s": 90}),
    "hang": ("hang", 45, {"knob": "deadlock", "on": "job", "job": 1, "start_s": 90}),
    "hardware": ("hard fault", 15, {"knob": "lost_gpu", "on": "gpu", "job": 2, "start_s": 100}),
}
DAY_S = 86_400
DAYS_JOBS = [
    {"shape": "language", "nodes": 2, "start_s": -1000},
    {"shape": "vision", "nodes": 1, "exchange": 0, "start_s": 0, "lifetime_s": 5000},
    {"shape": "multimodal", "gpus_per_node": 4, "exchange": 0, "start_s": 100, "lifetime_s": 9000},
    {"shape": "server", "gpus_per_node": 4, "start_s": -5000},
]


def run() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        sent = healthy_day(Path(scratch, "day"))
        print(
            f"a healthy simulated day on 32 GPUs: {len(sent)} notifications (target 0)", *sent, sep="\n  ", flush=True
        )
        delays = asyncio.run(measure(Path(scratch)))
    figures = [f"{name} {delays[cause]:.1f} s (target {target})" for cause, (name, target, _) in FAULTS.items()]
    print(f"from a simulated fault's start to Alertmanager: {', '.join(figures)}")
    return not sent and all(delays[cause] <= target for cause, (_, target, _) in FAULTS.items())


def healthy_day(folder):
    plan, history = cluster(DAYS_JOBS, [], DAY_S, BEGAN), IncidentReplay(AlertSettings())
    store_records(folder, plan)
    with open_store(folder) as store:
        for frames in output.telemetry(plan, 1800):
            with store.change() as change:
                output.store_frames(change, [frames])
        risks.update(store, BEGAN + DAY_S)
        analyse_all(store, 600, BEGAN + DAY_S)
        compact(store)
        history.run(store.snapshot(), 0, BEGAN + DAY_S)
    return history.notifications


async def measure(folder):
    began = (int(time.time()) // BATCH_S + 3) * BATCH_S - PAST_S
    plan = cluster([SMALL_JOB, TRAINING, TRAINING], [fault for *_, fault in FAULTS.values()], LENGTH_S, began)
    # Unlike a real agent, the simulated management host has no row in some batches, and analysis would wait for it.
    periods, arrived = list(fleet.bodies(plan)), {}
    store_records(folder / "data", plan)

    async def report(address):
        for end, batches in periods:
            await asyncio.sleep(end + 0.5 - time.time())
            await post(address, batches)

    async with receiving() as receiver, Alertmanager(folder / "alertmanager", receiver.url) as alertmanager:
        alerts = AlertSettings(destinations=(DestinationSettings(kind="alertmanager", url=alertmanager.url),))
        async with serving(CorrelatorSettings(data=folder / "data", listen="127.0.0.1:0", alerts=alerts)) as address:
            reporting = asyncio.create_task(report(address))
            while not reporting.done() and not arrived.keys() >= FAULTS.keys():
                for alert in await alertmanager.alerts():
                    arrived.setdefault(alert["labels"]["cause"], time.time())
                await asyncio.sleep(0.2)
            reporting.cancel()
    return {cause: arrived.get(cause, math.inf) - began - fault["start_s"] for cause, (*_, fault) in FAULTS.items()}
