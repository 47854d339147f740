"""A simulated cluster of 24 nodes with a fault planted in each layer, taken through the correlator's real stages."""

import numpy as np
import polars as pl

from stallscope_correlator import incidents
from stallscope_correlator.analysis import risks
from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.common.records.risks import Version
from stallscope_correlator.simulation.cluster import Cluster
from stallscope_correlator.simulation.faults import Fault
from stallscope_correlator.simulation.jobs import NEVER, JobPlacement, JobShape
from stallscope_correlator.simulation.plan import BEGAN, Plan
from stallscope_correlator.simulation.targets import TARGETS, TargetJob
from stallscope_correlator.store.housekeeping.result_roll_ups import fold
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.records import put
from stallscope_correlator.store.writer import open_store
from tests.dashboards.grafana import DASHBOARDS, View
from tests.support.simulated_runs import write_run

LASTS_S = 480
ENDED = BEGAN + LASTS_S
NETWORK_JOB, STORAGE_JOB, HOT_JOB, IDLE_JOB, CRASHED_JOB, HEALTHY_JOB = map(str, range(1000, 1006))
LEAF, MOUNT, RACK, TEAM, UNSEEN_JOB = "Ada's leaf", "nfs01:/Ada's", "Ada's rack", "Ada's team", "lab/ada's"
HOT_NODE, CRASHED_NODE, SILENT_NODE = "gpu13", "gpu22", "ada's-node"
REPAIRED = "2026-09-21 14:19"
"""When the hot GPU got its heat sink back."""

TRAINING = {"exchange": 0.3, "start_s": -900}
VISION = {"step_s": 0.2, "tensor_active": 0.2, "dynamic_w": 550, "loader_io": 0.03, "read_mib_per_s": 200}
# Each job with its GPUs. The first spans two leaves, the last two share a node, and one node is free.
JOBS = (
    (JobShape(name="language", nodes=8, **TRAINING), [*range(32), *range(64, 96)]),
    (JobShape(name="vision", nodes=4, mount=1, prefetch_s=1, **VISION, **TRAINING), range(32, 64)),
    (JobShape(name="speech", nodes=4, mount=2, **TRAINING), range(96, 128)),
    (JobShape(name="forgotten", nodes=5, mount=2, **TRAINING), range(128, 168)),
    (JobShape(name="unlucky", mount=2, start_s=-900), range(168, 176)),
    (JobShape(name="small", gpus_per_node=2, mount=2, start_s=-900), range(176, 178)),
    (JobShape(name="beside it", gpus_per_node=4, mount=2, tensor_active=0.2, start_s=-900), range(180, 184)),
)


def plan():
    cluster = Cluster(nodes=24, liquid_cooled=True)
    cluster.names["leaf"][1], cluster.names["mount"][1], cluster.names["rack"][4] = LEAF, MOUNT, RACK
    gpu_job = np.full(len(cluster.gpu_node), len(JOBS))
    for job, (_, gpus) in enumerate(JOBS):
        gpu_job[list(gpus)] = job
    seating = JobPlacement(cluster, [shape for shape, _ in JOBS], gpu_job)

    def part(kind, job, place=0):
        return list(TARGETS[kind](TargetJob(cluster, seating, job)))[place]

    faults = (
        Fault("traffic_rivals", part("leaf", 0, place=1), 4, 120, 240),
        Fault("slow_mount", part("mount", 1), 9, 240, NEVER),
        Fault("hot_air", part("rack", 3), 18, 200, NEVER),
        Fault("heat_sink", part("gpu", 2, place=3), 0.18, 130, 300),
        Fault("asleep", part("job", 3), 1, 300, NEVER),
        Fault("uncorrectable", part("gpu", 4, place=5), 1, 380, NEVER),
    )
    return Plan(cluster, seating, faults, LASTS_S, seed=1)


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
        fold(store)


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


def views(connection, since=BEGAN, until=ENDED):
    """Each dashboard, opened on one of the faults."""
    [(incident,)] = connection.execute(
        "SELECT id FROM incidents WHERE cause = 'storage' AND phase = 'ongoing'"
    ).fetchall()
    values = {"job": NETWORK_JOB, "node": HOT_NODE, "repaired": REPAIRED, "incident": incident, "by": "leaf"}
    return [View(name, since, until, values) for name in DASHBOARDS]
