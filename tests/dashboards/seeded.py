"""A simulated cluster of 26 nodes with a fault planted in each layer, taken through the correlator's real stages."""

from contextlib import contextmanager

import numpy as np
import polars as pl
import psycopg

from stallscope_correlator import incidents
from stallscope_correlator.analysis import risks
from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.app.server.sql_port import shown_settings
from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.common.records.risks import Version
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.common.settings.reports import ReportSettings
from stallscope_correlator.simulation.cluster import Cluster
from stallscope_correlator.simulation.faults import Fault
from stallscope_correlator.simulation.jobs import NEVER, JobPlacement, JobShape
from stallscope_correlator.simulation.plan import BEGAN, Plan
from stallscope_correlator.simulation.targets import TARGETS, TargetJob
from stallscope_correlator.store.housekeeping.result_roll_ups import roll_up_results
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.records import put
from stallscope_correlator.store.writer import open_store
from tests.dashboards.grafana import DASHBOARDS, View
from tests.support.postgres import sql_port
from tests.support.simulated_runs import write_run

LASTS_S = 480
ENDED = BEGAN + LASTS_S
NETWORK_JOB, STORAGE_JOB, HOT_JOB, IDLE_JOB, CRASHED_JOB, HEALTHY_JOB = map(str, range(1000, 1006))
CHRONIC_JOB, UNDERUSED_JOB = "1007", "1008"
LEAF, MOUNT, RACK, TEAM, UNSEEN_JOB = "Ada's leaf", "nfs01:/Ada's", "Ada's rack", "Ada's team", "lab/ada's"
HOT_NODE, CRASHED_NODE, SILENT_NODE = "gpu13", "gpu22", "ada's-node"
REPAIRED = "2026-09-21 14:19"
"""When the hot GPU got its heat sink back."""
PRICE, PAGES = 2.5, "https://correlator.example.org:9750"

TRAINING = {"exchange": 0.3, "start_s": -900}
VISION = {"step_s": 0.2, "tensor_active": 0.2, "dynamic_w": 550, "loader_io": 0.03, "read_mib_per_s": 200}
# Each job with its GPUs. The first spans two leaves, two share a node, and one node is free.
JOBS = (
    (JobShape(name="language", nodes=8, **TRAINING), [*range(32), *range(64, 96)]),
    (JobShape(name="vision", nodes=4, mount=1, prefetch_s=1, **VISION, **TRAINING), range(32, 64)),
    (JobShape(name="speech", nodes=4, mount=2, **TRAINING), range(96, 128)),
    (JobShape(name="forgotten", nodes=5, mount=2, **TRAINING), range(128, 168)),
    (JobShape(name="unlucky", mount=2, start_s=-900), range(168, 176)),
    (JobShape(name="small", gpus_per_node=2, mount=2, start_s=-900), range(176, 178)),
    (JobShape(name="beside it", gpus_per_node=4, mount=2, tensor_active=0.2, start_s=-900), range(180, 184)),
    (JobShape(name="reader", loader_io=1.6, prefetch_s=0.2, local_data=True, start_s=-900), range(184, 192)),
    (JobShape(name="light", host_work=2, start_s=-900), range(192, 200)),
)


def plan():
    cluster = Cluster(nodes=26, liquid_cooled=True)
    cluster.names["leaf"][1], cluster.names["mount"][1], cluster.names["rack"][4] = LEAF, MOUNT, RACK
    gpu_job = np.full(len(cluster.gpu_node), len(JOBS))
    for job, (_, gpus) in enumerate(JOBS):
        gpu_job[list(gpus)] = job
    placement = JobPlacement(cluster, [shape for shape, _ in JOBS], gpu_job)

    def part(kind, job, place=0):
        return list(TARGETS[kind](TargetJob(cluster, placement, job)))[place]

    faults = (
        Fault("traffic_rivals", part("leaf", 0, place=1), 4, 120, 240),
        Fault("slow_mount", part("mount", 1), 9, 240, NEVER),
        Fault("hot_air", part("rack", 3), 18, 200, NEVER),
        Fault("heat_sink", part("gpu", 2, place=3), 0.18, 130, 300),
        Fault("asleep", part("job", 3), 1, 300, NEVER),
        Fault("uncorrectable", part("gpu", 4, place=5), 1, 380, NEVER),
    )
    return Plan(cluster, placement, faults, LASTS_S, seed=1)


def seed(folder):
    with open_store(folder) as store:
        write_run(store, plan())
        analyse_all(store, 600, ENDED)
        risks.update(store, ENDED)
        incidents.update(store, ENDED)
        with store.change() as change:
            _add_what_is_not_simulated(change)
            change.manifest.analysed_until = ENDED
        while roll_up(store):
            pass
        roll_up_results(store)


@contextmanager
def connected(folder):
    """To the SQL port, with simple queries as both of Grafana's drivers send them."""
    reports, alerts = ReportSettings(prices={"*": PRICE}), AlertSettings(public_url=f"{PAGES}/")
    with (
        sql_port(folder, shown_settings(CorrelatorSettings(reports=reports, alerts=alerts))) as url,
        psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection,
    ):
        yield connection


def _add_what_is_not_simulated(change):
    ours = {"cluster": "simulated", "start_time": BEGAN}
    put(change, ClusterState, [ClusterState(**ours, scheduler="slurm", status="ok", seen_time=ENDED)])
    put(change, NodeState, [NodeState(**ours, node=SILENT_NODE, state="down", reason="Not responding", gpus=8)])

    asked = {"cluster": "simulated", "attempt": BEGAN + 10, "gpus": 8}
    ran = asked | {"job": UNSEEN_JOB, "start_time": BEGAN + 60, "end_time": BEGAN + 120}
    queued = {"submit_time": BEGAN + 10, "team": TEAM}
    put(
        change,
        Job,
        [Job(**ran, **queued, state="node_fail"), Job(**asked, **queued, job="7", state="pending", seen_time=ENDED)],
    )
    put(change, Grant, [Grant(**ran, node=SILENT_NODE)])

    yesterday = {"start_time": BEGAN - 86_400, "end_time": BEGAN - 86_000, "seen_time": BEGAN - 86_000}
    on_the_mount = {"cause": "storage", "part_kind": "mount", "part": MOUNT, "summary": "waiting for storage"}
    put(change, Incident, pl.DataFrame([yesterday | on_the_mount | {"id": "earlier", "phase": "recovered"}]))
    driver = {"node": HOT_NODE, "what": "nvme_driver", "device": "nvme"}
    upgraded = BEGAN + 300
    put(
        change,
        Version,
        [
            Version(**driver, value="1.0", start_time=BEGAN, end_time=upgraded),
            Version(**driver, value="1.1", start_time=upgraded),
        ],
    )

    failing = {"time": ENDED, "node": "gpu02", "source": "tasks", "status": "failing", "detail": "permission denied"}
    change.append("source_health", pl.DataFrame([failing]))
    steady = {"node": "gpu01", "workload": f"/job_{NETWORK_JOB}", "interval_ms": 1000, "unit": "tokens", "done": 500}
    change.append("progress", pl.DataFrame({"time": range(BEGAN + 1, BEGAN + 100)} | steady))
    _add_server(change)
    shared = {
        "time": [BEGAN + 70] * 3,
        "node": "gpu23",
        "gpu": plan().cluster.names["gpu"][176],
        "sharing": "time_slicing",
    }
    holders = {"pid": [1, 2, 3], "workload": ["/job_1005", "/job_77", "/job_77"], "own_utilisation_pct": [20, 30, 40]}
    change.append("gpu_holder", pl.DataFrame(shared | holders))


def _add_server(change):
    """From second 200 its queue and its time to first token grow, while its time between tokens stays at 20 ms."""
    times = np.arange(BEGAN + 10, ENDED, 10)
    queued = np.maximum(times - BEGAN - 200, 0)
    server = {"node": "gpu25", "workload": f"/job_{UNDERUSED_JOB}", "interval_ms": 10_000, "unit": "tokens"}
    steady = {"done": 9000, "generated_tokens": 4000, "running": 8, "requests": 20, "first_tokens": 20}
    steady |= {"token_gaps": 4000, "token_gap_ms": 80_000, "preemptions": 0, "rejected": 0}
    load = {"queued": queued, "queue_ms": 10_000 * queued, "first_token_ms": 4000 + 10_000 * queued}
    change.append(
        "progress", pl.DataFrame({"time": times, "kv_cache_pct": np.minimum(40 + queued, 99)} | server | steady | load)
    )


def views(connection, since=BEGAN, until=ENDED):
    """Each dashboard, opened on one of the faults."""
    ongoing = "SELECT id FROM incidents WHERE cause = 'storage' AND phase = 'ongoing' AND chronic IS NOT TRUE"
    [(incident,)] = connection.execute(ongoing).fetchall()
    values = {"job": NETWORK_JOB, "node": HOT_NODE, "repaired": REPAIRED, "incident": incident}
    return [View(name, since, until, values) for name in DASHBOARDS]
