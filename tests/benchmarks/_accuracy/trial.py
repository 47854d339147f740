"""Runs cases through the real store and analysis. Several share a data directory, each as a site of its own."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from stallscope_correlator.analysis.attribution.analysis import Analysis
from stallscope_correlator.analysis.attribution.runner import update_results
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.jobs import IDS_PER_SITE
from stallscope_correlator.simulation.physics.engine import Engine
from stallscope_correlator.simulation.records import records
from stallscope_correlator.simulation.sensors import Sensors
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._accuracy import cases, views
from tests.support.truth import Truth, truths

STARTUP_GRACE_S = 600
ALERT_S = 30
BASELINES = Path(__file__).with_name("baselines.sql").read_text()
STALLS = """
SELECT job, cause, part_kind, part, epoch(start_time), epoch(end_time), epoch(detected_time), coalesce(culprits, []),
    lost_fraction, aggressor, coalesce(not_measured, []), summary
FROM stalls ORDER BY start_time, job
"""
LEDGER = "SELECT job, state, sum(gpu_ms) / 1000 FROM ledger GROUP BY ALL"


@dataclass(frozen=True)
class Verdict:
    """A stall, or a baseline's alert, which has no job."""

    job: str | None
    cause: str
    part_kind: str | None
    part: str | None
    start: float
    end: float
    detected: float
    culprits: list[str] = field(default_factory=list)
    lost_fraction: float | None = None
    aggressor: str | None = None
    not_measured: list[str] = field(default_factory=list)
    summary: str = ""


@dataclass
class Outcome:
    case: cases.Case
    view: str
    setting: str = ""
    node_days: float = 0
    gpu_seconds: int = 0
    truths: list[Truth] = field(default_factory=list)
    slowed_nodes: set[str] = field(default_factory=set)
    saving_gpu_seconds: float = 0
    on_demand: set[str] = field(default_factory=set)
    """Notebooks and servers, whose idleness is no fault."""
    stalls: list[Verdict] = field(default_factory=list)
    alerts: list[Verdict] = field(default_factory=list)
    booked: Counter = field(default_factory=Counter)
    simulating_s: float = 0
    analysing_s: float = 0


def run_together(trials):
    with TemporaryDirectory() as folder:
        return run_in(Path(folder), trials)


def run_in(folder, trials):
    """The outcome of each (case, view). They must last equally long."""
    began = process_time()
    outcomes = dict(enumerate((Outcome(*trial) for trial in trials), start=1))
    plans = {site: outcome.case.plan(site) for site, outcome in outcomes.items()}
    with open_store(folder) as store:
        with store.change() as change:
            output.store_records(change, plans.values())
            for frames in zip(*(_simulate(plans[site], outcomes[site]) for site in plans), strict=True):
                output.store_frames(change, frames)
        simulated = process_time()
        update_results(store, Analysis(STARTUP_GRACE_S, threads=1), max(store.manifest.latest.values()))
    outcomes[1].simulating_s, outcomes[1].analysing_s = simulated - began, process_time() - simulated
    _read_results(folder, outcomes)
    if trials[0][1] == views.WHOLE:
        _read_baselines(folder, {node: outcomes[site] for site in plans for node in plans[site].cluster.names["node"]})
    return list(outcomes.values())


def _simulate(plan, outcome):
    """Truth needs a whole history, so only a healthy run comes in pieces."""
    job, cluster = plan.seating.shapes[0], plan.cluster
    outcome.setting = f"{job.name} on {job.nodes} of {cluster.nodes} nodes, {cluster.rails} x {cluster.link_layer}"
    outcome.node_days, outcome.gpu_seconds = cases.node_days(plan), len(cluster.gpu_node) * plan.duration_s
    known = list(records(plan, plan.duration_s))
    outcome.on_demand = {each.job for each in known if each.table == "jobs" and each.kind != "batch"}
    if not plan.faults:
        yield from output.telemetry(plan)
        return
    history = Engine(plan).advance(plan.duration_s)
    outcome.truths = truths(plan, history)
    slowed = {job for truth in outcome.truths for job in truth.lost_gpu_seconds} - outcome.on_demand
    outcome.slowed_nodes = {each.node for each in known if each.table == "grants" and each.job in slowed}
    outcome.saving_gpu_seconds = float(np.sum(_saving(plan, history, outcome.truths) * plan.seating.job_gpus))
    frames = Sensors(plan).read(history)
    del history
    yield views.seen_through(outcome.view, frames)


def _saving(plan, history, truths):
    """What a storage fault adds to a checkpoint is that fault's loss, and must not count twice."""
    if all(truth.cause != "storage" for truth in truths):
        return history["saving"]
    return history["saving"] & Engine(replace(plan, faults=())).advance(plan.duration_s)["saving"]


def _read_results(folder, outcomes):
    with open_views(folder, used_in=STALLS + LEDGER) as connection:
        for row in connection.execute(STALLS).fetchall():
            outcomes[int(row[0]) // IDS_PER_SITE].stalls.append(Verdict(*row))
        for job, state, gpu_seconds in connection.execute(LEDGER).fetchall():
            outcome = outcomes[int(job) // IDS_PER_SITE]
            if not (state == "idle" and job in outcome.on_demand):
                outcome.booked[state] += gpu_seconds


def _read_baselines(folder, outcomes_by_node):
    with open_views(folder, used_in=BASELINES) as connection:
        for node, cause, part_kind, part, start in connection.execute(BASELINES).fetchall():
            end = start + ALERT_S
            outcomes_by_node[node].alerts.append(Verdict(None, cause, part_kind, part, start, end, end, [node]))
