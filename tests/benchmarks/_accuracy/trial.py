"""Runs cases through the real store and analysis. Several share a data directory, each as a site of its own."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from stallscope_correlator import incidents
from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.physics.engine import Engine
from stallscope_correlator.simulation.records import records
from stallscope_correlator.simulation.sensors import Sensors
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._accuracy import baselines, cases, scraped, views
from tests.benchmarks._accuracy.results import IncidentOfJob, Outcome, Verdict
from tests.benchmarks._accuracy.true_ledger import by_job, true_ledger
from tests.support import exporters, truth
from tests.support.simulated_runs import put_records

STARTUP_GRACE_S = 600
NODES_TOGETHER = 160
"""Small clusters share a data directory, to share the fixed cost of an analysis."""
STALLS = """
SELECT job, cause, part_kind, part, epoch(start_time), epoch(end_time), epoch(detected_time), coalesce(culprits, []),
    lost_fraction, aggressor, coalesce(not_measured, []), summary, coalesce(chronic, false)
FROM stalls ORDER BY start_time, job
"""
LEDGER = "SELECT job, node, state, sum(gpu_ms) / 1000 FROM ledger GROUP BY ALL"
INCIDENTS = """
SELECT id, severity, cause, job, epoch(coalesce(first_time, incidents.start_time)),
    epoch(coalesce(last_time, seen_time)), summary
FROM incidents LEFT JOIN incident_jobs ON incident = id
"""


def analyse(store):
    """The benchmark's only call into the analysis."""
    analyse_all(store, STARTUP_GRACE_S)


def grouped(trials):
    """Splits (case, view) pairs into those that share a data directory. A healthy case has its own."""
    groups, nodes, last = [], 0, None
    for (case, view), plan in sorted(((each, each[0].plan()) for each in trials), key=lambda pair: pair[1].duration_s):
        if nodes + plan.cluster.nodes > NODES_TOGETHER or plan.duration_s != last or not plan.faults:
            groups, nodes = [*groups, []], 0
        groups[-1].append((case, view))
        nodes, last = nodes + plan.cluster.nodes, plan.duration_s
    return groups


def run_together(trials, with_baselines=False):
    with TemporaryDirectory() as folder:
        return run_in(Path(folder), trials, with_baselines)


def run_in(folder, trials, with_baselines=False):
    """The outcome of each (case, view). They must last equally long."""
    began, outcomes = process_time(), [Outcome(*trial) for trial in trials]
    plans = [_plan(outcome, site) for site, outcome in enumerate(outcomes, start=1)]
    healthy = len(plans) == 1 and not plans[0].faults
    with open_store(folder) as store:
        with store.change() as change:
            put_records(change, plans)
            for frames in zip(*map(_seen, plans, outcomes), strict=True):
                output.store_frames(change, frames)
        simulated = process_time()
        analyse(store)
        if healthy:
            incidents.update(store, store.manifest.newest)
    outcomes[0].simulating_s, outcomes[0].analysing_s = simulated - began, process_time() - simulated
    by_node = {node: each for plan, each in zip(plans, outcomes, strict=True) for node in plan.cluster.names["node"]}
    with open_views(folder, used_in=STALLS + LEDGER + INCIDENTS + baselines.QUERY * with_baselines) as connection:
        _read_results(connection, by_node)
        if healthy:
            outcomes[0].incidents = [IncidentOfJob(*row) for row in connection.execute(INCIDENTS).fetchall()]
        for alert in baselines.alerts(connection) if with_baselines else ():
            by_node[alert.part].alerts.append(alert)
    return outcomes


def _plan(outcome, number):
    plan = outcome.case.plan(number)
    return scraped.adapted(plan, scraped.site(outcome.case, outcome.view)) if outcome.view in scraped.VIEWS else plan


def _seen(plan, outcome):
    if outcome.view not in scraped.VIEWS:
        yield from _simulate(plan, outcome)
        return
    site = scraped.site(outcome.case, outcome.view)
    yield exporters.rows(plan, exporters.joined(list(_simulate(plan, outcome))), site)
    shown = (scraped.can_show(plan, *each, site) for each in zip(plan.faults, outcome.truths, strict=True))
    outcome.can_be_shown = all(shown)
    outcome.setting += ", advised exporters" if site.is_complete else ", stock exporters"


def _simulate(plan, outcome):
    """Yields the telemetry, and fills in the truth. Only a healthy run comes in several parts."""
    _describe(plan, outcome)
    engine, sensors = Engine(plan), Sensors(plan)
    if plan.faults:
        history = engine.advance(plan.duration_s)
        losses = truth.losses(plan, history)
        outcome.truths = truth.truths(plan, history, losses)
        outcome.ledger = true_ledger(plan, by_job(plan, losses.reference), by_job(plan, history), losses.by_fault)
        frames = sensors.read(history)
        del history, losses
        yield views.seen_through(outcome.view, frames)
        return
    parts = []
    while (left_s := plan.duration_s - engine.second) > 0:
        history = engine.advance(min(output.FILE_S, left_s))
        parts.append(by_job(plan, history))
        yield sensors.read(history)
    whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    outcome.ledger = true_ledger(plan, whole, whole, [])


def _describe(plan, outcome):
    cluster = plan.cluster
    outcome.setting = f"{cluster.nodes} nodes of {cluster.gpu_model}, {cluster.rails} x {cluster.link_layer}"
    outcome.node_days, outcome.gpu_seconds = cases.node_days(plan), len(cluster.gpu_node) * plan.duration_s
    for record in records(plan, plan.duration_s):
        if record.table == "grants":
            outcome.job_nodes.setdefault(record.job, set()).add(record.node)
        elif record.table == "jobs":
            outcome.jobs[record.job] = f"{record.name} on {record.gpus} GPUs"
            outcome.on_demand |= {record.job} if record.kind != "batch" else set()


def _read_results(connection, by_node):
    """An idle notebook or server is `underused` here: either state is right for it."""
    by_job_id = {job: outcome for outcome in by_node.values() for job in outcome.jobs}
    for job, node, state, gpu_seconds in connection.execute(LEDGER).fetchall():
        outcome = by_job_id.setdefault(job, by_node[node])
        outcome.booked[job, "underused" if state == "idle" and job in outcome.on_demand else state] += gpu_seconds
    for row in connection.execute(STALLS).fetchall():
        by_job_id[row[0]].stalls.append(Verdict(*row))
