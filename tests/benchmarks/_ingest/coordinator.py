"""What a correlator still does itself when Dask analyses, rolls up and compacts, and how that grows.

The clock is injected and waits for the worker, so one worker stands for any number. HTTP and TLS are left out.
"""

import time
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from stallscope_collector.batcher import BATCH_S
from stallscope_correlator.analysis.driver import shards
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.app.server.garbage import GarbageCollector
from stallscope_correlator.app.server.main import CYCLE_PHASE_S
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.live import IncidentTracker
from stallscope_correlator.inputs.ingest.field_cache import FieldCache
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE
from stallscope_correlator.simulation.records import job_records
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest import fleet, scheduler
from tests.benchmarks._ingest.speed import MINUTE
from tests.benchmarks._ingest.workload import HISTORY_S, Workload
from tests.support.commands import eventually
from tests.support.reanalysis import tell

WARM_UP, MEASURED, GRACE_S, PATIENCE_S = 2, MINUTE, 600, 600
TARGET_GPUS = 100_000


class Cost(NamedTuple):
    gpus: int
    jobs: int
    cores: dict[str, float]


def run(folder, dask, nodes):
    seconds = HISTORY_S + (WARM_UP + MEASURED) * BATCH_S
    plans = fleet.busy(nodes // 4, seconds), fleet.plan(nodes, seconds), fleet.busy(nodes, seconds)
    costs = []
    for number, plan in enumerate(plans):
        costs.append(cost := _measure(Workload(folder / str(number), plan), folder / f"data-{number}", dask))
        stages = ", ".join(f"{name} {cores:.3f}" for name, cores in cost.cores.items())
        print(f"{cost.gpus:,} GPUs, {cost.jobs:,} jobs: {sum(cost.cores.values()):.3f} cores ({stages})", flush=True)
    fixed, per_gpu, per_job = np.linalg.solve(
        [(1, cost.gpus, cost.jobs) for cost in costs], [sum(cost.cores.values()) for cost in costs]
    )
    jobs = round(TARGET_GPUS * costs[-1].jobs / costs[-1].gpus)
    print(
        f"simulated: the correlator keeps {fixed:.3f} cores, and {1000 * per_gpu:.4f} for each 1,000 GPUs and "
        f"{1000 * per_job:.4f} for each 1,000 jobs. Extrapolated to {TARGET_GPUS:,} GPUs with {jobs:,} jobs, that is "
        f"{fixed + per_gpu * TARGET_GPUS + per_job * jobs:.1f} cores"
    )
    return True


def _measure(workload, folder, dask):
    plan, now, cpu_s = workload.plan, workload.began, Counter()

    @contextmanager
    def timed(stage):
        before = time.process_time()
        yield
        cpu_s[stage] += time.process_time() - before

    garbage, fields = GarbageCollector(), FieldCache()
    workload.copy_history(folder)
    with open_store(folder) as store, patch.object(shards, "LIVE_WITHIN_S", PATIENCE_S):
        pipeline = Pipeline(store, GRACE_S, lambda: now)
        tracker = IncidentTracker(store.snapshot(), AlertSettings(), now)
        with pipeline.upkeep.using_dask(dask.settings):
            eventually(lambda: pipeline.upkeep.uses_dask)
            pipeline.cycle()
            for number, bodies in enumerate(workload.rounds()):
                if number == WARM_UP:
                    cpu_s.clear()
                now = workload.began + (number + 1) * BATCH_S + CYCLE_PHASE_S
                known_s = int(now) - plan.began - scheduler.LATE_S
                news = list(job_records(plan, known_s, known_s - BATCH_S))
                with timed("decoding and the log"):
                    pipeline.log.append(bodies, [fields.decode(body, now) for body in bodies])
                with timed("schedulers' records"):
                    tell(store, news)
                with timed("flush, shards and risks"):
                    pipeline.run_live()
                with timed("incidents"):
                    with store.change() as change:
                        tracker.advance(change, int(now))
                    tracker.published()
                with timed("housekeeping"):
                    garbage.after_cycle()
                    pipeline.run_background()
            assert pipeline.upkeep.patches["published"], "the worker rolled nothing up"
        assert pipeline.shards.steps > WARM_UP + MEASURED, "the correlator analysed by itself"
        assert not +pipeline.failures, "a stage failed"
        timeline = store.snapshot().files("timeline")[-1]
        jobs = store.snapshot().scan(timeline).select("job").collect().n_unique()
    cores = {stage: each / MEASURED / BATCH_S for stage, each in cpu_s.items()}
    return Cost(plan.cluster.nodes * GPUS_PER_NODE, jobs, cores)
