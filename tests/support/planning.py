"""A small history put straight into a store, and reports on it."""

import json

import polars as pl
from click.testing import CliRunner

from stallscope_correlator.app.cli import main
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store import records
from stallscope_correlator.store.housekeeping.roll_up import add_minutes
from stallscope_correlator.store.schemas import RESULTS
from stallscope_correlator.store.writer import open_store

MIDNIGHT = 1_772_409_600
"""Monday, 2026-03-02, in UTC."""


def at(hour):
    return None if hour is None else MIDNIGHT + round(3600 * hour)


def job(name, start, end, gpus=8, *, node="n1", submit=None, uuids=None, state="completed", **others):
    """Times are hours. A job that started has its grant."""
    key, times = {"cluster": "c", "job": name, "attempt": at(submit or start or 0)}, (at(start), at(end))
    span = dict(zip(("start_time", "end_time"), times, strict=True))
    attempt = Job(**key, **span, state=state, gpus=gpus, submit_time=at(submit), **others)
    return [attempt] if start is None else [attempt, Grant(**key, **span, node=node, gpus=gpus, gpu_uuids=uuids)]


def node(name, start, end, state="available", *, gpus=8, model="H100", reason=None):
    span = {"start_time": at(start), "end_time": at(end)}
    return NodeState(cluster="c", node=name, state=state, gpus=gpus, gpu_model=model, reason=reason, **span)


def booked(held, start, end, state, rules_version=1, chronic=None):
    """The ledger's rows for all of a job's GPUs."""
    grant = held[1]
    same = {"cluster": "c", "job": grant.job, "attempt": grant.attempt, "node": grant.node, "state": state}
    rows = minutes(start, end, **same, gpu_ms=grant.gpus * 60_000, rules_version=rules_version, chronic=chronic)
    return [row | {"settled": row["time"] + 60} for row in rows]


def stall(held, start, end, cause, lost_fraction=1.0, **others):
    grant, times = held[1], {"start_time": at(start), "end_time": at(end), "settled": at(end)}
    lost = {"lost_fraction": lost_fraction, "lost_gpu_seconds": lost_fraction * grant.gpus * (at(end) - at(start))}
    whose = {"cluster": "c", "job": grant.job, "attempt": grant.attempt}
    return whose | times | lost | {"cause": cause, "ongoing": False} | others


def minutes(start, end, **columns):
    return [{"time": time, "node": "n1"} | columns for time in range(at(start), at(end), 60)]


def write(folder, *given, **tables):
    with open_store(folder) as store, store.change() as change:
        for kind in {type(record) for record in given}:
            records.put(change, kind, [record for record in given if type(record) is kind])
        for table, rows in tables.items():
            frame = pl.DataFrame(rows, infer_schema_length=None)
            change.append(table, frame) if table in RESULTS else add_minutes(change, table, frame)
    return folder


def stallscope(*words):
    return CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)


def printed(name, folder, *flags):
    result = stallscope("report", name, "--data", folder, *flags)
    assert result.exit_code == 0, result.output
    return result.stdout


def words(name, folder, *flags):
    return " ".join(printed(name, folder, *flags).split())


def report(name, folder, *flags):
    return json.loads(printed(name, folder, *flags, "--format", "json"))


def query(folder, sql):
    result = stallscope("sql", "--data", folder, "--format", "json", "--", sql)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def pick(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]
