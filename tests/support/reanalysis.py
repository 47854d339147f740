"""Compares results, and delivers a simulated cluster's rows and records in disorder."""

import pickle
import random
import threading
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from itertools import pairwise

from stallscope_collector import wire
from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.simulation.plan import BEGAN
from stallscope_correlator.simulation.records import job_records, topology
from stallscope_correlator.store import records
from stallscope_correlator.store.housekeeping.result_roll_ups import roll_up_results
from stallscope_correlator.store.housekeeping.workers import LocalWorkers
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support import alerts

# How finely a stored roll-up is split depends on the steps that analysis took, so they are summed.
RESULTS = {
    **{view: f"FROM {view}" for view in ("stalls", "ledger", "timeline", "job_gpus")},
    "hours": "SELECT time, job, node, state, sum(gpu_ms) FROM ledger_hours GROUP BY ALL",
    "minutes": "SELECT time, job, state, sum(seconds) FROM timeline_minutes GROUP BY ALL",
}
GRACE_S, PERIOD_S, PERIODS = 30, 35, 14


def results(folder, queries=RESULTS):
    with open_views(folder, used_in=" ".join(queries.values())) as views:
        return {name: views.sql(f"{query} ORDER BY ALL").fetchall() for name, query in queries.items()}


def differences(found, expected):
    """A few of the rows that only one of them has. Comparing whole tables would make pytest slow to explain."""
    extra, missing = (
        {name: [row for row in one[name] if row not in other[name]][:3] for name in one if one[name] != other[name]}
        for one, other in ((found, expected), (expected, found))
    )
    return {name: {"extra": extra[name], "missing": missing[name]} for name in extra}


def analyse(folder, startup_grace_s=600, pauses=()):
    """As a correlator would. It saves a state at least two minutes before each pause."""
    with open_store(folder) as store:
        for until in *pauses, store.manifest.newest:
            analyse_all(store, startup_grace_s, until)
        roll_up_results(store)


class Counted(LocalWorkers):
    """Runs each task from its pickle, as a worker would."""

    def __init__(self, slots=1):
        self.tasks = 0
        self._slots = slots

    def submit(self, task):
        self.tasks += 1
        return super().submit(pickle.loads(pickle.dumps(task)))

    def slots(self):
        return self._slots


@cache
def busy_cluster():
    """A job on three nodes, two that share a mount, and small ones that come and go. Three faults overlap.

    Returns the plan, and for each period the batches and the scheduler's news.
    """
    short = {"shape": "vision", "gpus_per_node": 4, "exchange": 0, "local_data": True, "vacant_s": 10}
    jobs = [
        {"shape": "language", "nodes": 3, "start_s": -1000, "local_data": True, "checkpoint_every_s": 1e6},
        *[alerts.SMALL_JOB] * 2,
        *(short | {"start_s": -17 * number, "lifetime_s": 70 + 23 * number} for number in range(6)),
    ]
    faults = [
        {"knob": "slow_mount", "on": "mount", "strength": 40, "job": 1, "start_s": 100, "duration_s": 130},
        {"knob": "brake", "on": "node", "strength": 0.6, "job": 0, "start_s": 165, "duration_s": 90},
        {"knob": "deadlock", "on": "job", "job": 0, "start_s": 400},
    ]
    plan = alerts.cluster(jobs, faults, PERIOD_S * PERIODS, BEGAN)
    ends = range(PERIOD_S, plan.duration_s + 1, PERIOD_S)
    news = [list(job_records(plan, end, end - PERIOD_S or None)) for end in ends]
    return plan, [batches for _, batches in alerts.encoded(plan, PERIOD_S)], news


def tell(store, some):
    with store.change() as change:
        for kind in dict.fromkeys(map(type, some)):
            records.put(change, kind, [each for each in some if type(each) is kind])


@cache
def undisturbed(folder):
    plan, periods, news = busy_cluster()
    with open_store(folder) as store:
        tell(store, [*topology(plan), *(record for some in news for record in some)])
        with store.change() as change:
            store_batches(change, (wire.decode(body) for bodies in periods for body in bodies))
    analyse(folder, GRACE_S)
    return results(folder)


class Disorder:
    """When each batch and record of the busy cluster arrives. Some nodes and some polls are minutes late."""

    def __init__(self, seed, late_nodes=3):
        self.random = rng = random.Random(seed)
        self.plan, periods, news = busy_cluster()
        self.now = self.plan.began
        self.bodies, self.records = defaultdict(list), defaultdict(list)
        outages = {rng.randrange(len(periods[0])): rng.randrange(PERIODS - 2) for _ in range(late_nodes)}
        lengths = {node: rng.randrange(2, PERIODS) for node in outages}
        for period, bodies in enumerate(periods):
            for node, body in enumerate(bodies):
                is_out = node in outages and 0 <= period - outages[node] < lengths[node]
                due = outages[node] + lengths[node] + rng.randrange(3) if is_out else period
                for arrival in [due, due + rng.randrange(4)][: 1 + (rng.random() < 0.2)]:
                    self.bodies[min(arrival, PERIODS)].append(body)
        for period, some in enumerate(news):
            for job in sorted({record.job for record in some}):
                arrival = min(period + rng.choice([0, 0, 1, 2, 5, 9][: 2 * late_nodes or 1]), PERIODS)
                self.records[arrival] += [record for record in some if record.job == job]
        for bodies in self.bodies.values():
            rng.shuffle(bodies)

    def deliver(self, folder, restarts=2, threaded=False, prepare=lambda pipeline: None, each_cycle=lambda: None):
        """To a correlator that restarts now and then. Its background work has a thread, or takes turns."""
        starts = [0, *sorted(self.random.sample(range(1, PERIODS), restarts)), PERIODS + 1]
        with open_store(folder) as store:
            tell(store, list(topology(self.plan)))
        for first, end in pairwise(starts):
            with open_store(folder) as store:
                prepare(pipeline := Pipeline(store, GRACE_S, now=lambda: self.now))
                with _in_background(pipeline.run_background, threaded) as take_turn:
                    for period in range(first, end):
                        self.now = self.plan.began + (period + 1) * PERIOD_S + 15
                        tell(store, self.records[period])
                        if self.bodies[period]:
                            pipeline.log.append(self.bodies[period])
                        pipeline.run_live()
                        take_turn()
                        each_cycle()
                for _ in range(2 * (end > PERIODS)):
                    pipeline.cycle()
                assert not +pipeline.failures
        return results(folder)


@contextmanager
def _in_background(work, threaded):
    if not threaded:
        yield work
        return
    stop = threading.Event()

    def loop():
        while not stop.wait(0 if work() else 0.02):
            pass

    (thread := threading.Thread(target=loop)).start()
    try:
        yield lambda: None
    finally:
        stop.set()
        thread.join()
