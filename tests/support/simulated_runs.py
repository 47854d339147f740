"""Stores a whole simulated run in a data directory."""

from collections import defaultdict

from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.records import records
from stallscope_correlator.store.records import put


def write_run(store, plan):
    """It is then ready to be analysed."""
    with store.change() as change:
        put_records(change, [plan])
        for frames in output.telemetry(plan):
            output.store_frames(change, [frames])


def put_records(change, plans):
    by_kind = defaultdict(list)
    for plan in plans:
        for record in records(plan, plan.duration_s):
            by_kind[type(record)].append(record)
    for kind, some in by_kind.items():
        put(change, kind, some)
