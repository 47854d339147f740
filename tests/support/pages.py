"""A simulated job with one hot GPU, and the pages over it."""

from typing import NamedTuple

import msgspec
import polars as pl
from aiohttp import web

from stallscope_correlator.app.pipeline import catch_up
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.web.query_pool import Limits, QueryPool
from stallscope_correlator.serving.web.routes import Pages
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.plan import BEGAN
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.writer import open_store
from tests.support import scenario
from tests.support.simulated_runs import put_records

JOB = "1000"
NAME = """=1+1 <img src=x onerror="alert(1)"></pre>'q'\n@channel {{7*7}}"""
ODD_IDS = ("team/train", "../a?b#c <i>")
GAP = range(BEGAN + 60, BEGAN + 80)
"""No GPU is read in these seconds."""
KEPT = ("gpu", "gpu_holder", "gpu_info", "gpu_counters", "host", "rdma_port", "mount", "node_power")


class Site(NamedTuple):
    snapshot: Snapshot
    incident: Incident
    now: int


def hot_gpu_site(folder, duration_s=230, fault_s=300):
    family = scenario.load_set("development")["hot-gpu"]
    family = msgspec.structs.replace(
        family,
        duration_s=duration_s,
        job={"shape": "language", "nodes": 3, "start_s": -100},
        neighbours=[{"shape": "vision", "gpus_per_node": 2, "exchange": 0, "start_s": -100}] * 2,
        fault={"start_s": 120, "duration_s": fault_s},
    )
    plan = scenario.draw(family, seed=1)
    with open_store(folder) as store:
        with store.change() as change:
            put_records(change, [plan])
            output.store_frames(change, [_thinned(next(output.telemetry(plan, duration_s)))])
        [job] = records.active(store.snapshot(), Job, job=JOB)
        waiting = [Job(cluster="a", job=name, attempt=1, state="pending") for name in ODD_IDS]
        twice = [Job(cluster=name, job="7", attempt=n, state="pending") for name, n in (("a", 1), ("b", 2), ("b", 3))]
        with store.change() as change:
            named = msgspec.structs.replace(job, name=NAME, owner="ada", team="language")
            records.put(change, Job, [named, *waiting, *twice, *_array()])
        catch_up(store, 600)
        with store.change() as change:
            change.manifest.analysed_until = plan.began + plan.duration_s
            change.manifest.stored_segment = 1  # As if agents had sent it.
    snapshot = Snapshot(folder, manifest.read(folder))
    [incident] = records.active(snapshot, Incident, 0, cause="thermal")
    return Site(snapshot, incident, plan.began + plan.duration_s)


def _array():
    """Array 900 of `bob`, whose last task has the array's own id, as in Slurm. Its first task failed."""
    ran = {"cluster": "a", "attempt": BEGAN - 900, "start_time": BEGAN - 900, "end_time": BEGAN - 800, "gpus": 1}
    about = {"owner": "bob", "team": "speech"} | ran
    return [
        Job(job=str(960 - n), shown_as=f"900_{n}", name=f"sweep-{n}", state="completed" if n > 1 else "failed", **about)
        for n in range(1, 61)
    ]


def _thinned(frames):
    kept = {table: frames[table] for table in KEPT}
    kept["gpu"] = kept["gpu"].filter(~(pl.col("time") - 1).is_in(list(GAP)))
    kept["node_power"] = kept["node_power"].filter(pl.col("time") <= BEGAN + 100).drop("inlet_deci_c")
    return kept


def app(site, later_s=0, limits=None, **settings):
    made, folder = web.Application(), site.snapshot.folder
    pages = Pages(
        CorrelatorSettings(data=folder, **settings),
        lambda: site.snapshot,
        lambda: site.now + later_s,
        QueryPool(folder, limits or Limits(seconds=300)),
    )
    pages.add_to(made)
    return made


async def read(client, path, **query):
    reply = await client.get(path, params=query)
    assert reply.status == 200, await reply.text()
    return await reply.json()
