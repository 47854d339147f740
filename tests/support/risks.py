"""Rows put straight into a store, for the tests of risks and of the views over them."""

import polars as pl

from stallscope_correlator.analysis import risks
from stallscope_correlator.common.records.risks import Risk
from stallscope_correlator.store import records
from stallscope_correlator.store.query import open_views

BEGAN = 1_800_000_000


def at(minute):
    return BEGAN + round(60 * minute)


def rows(minutes, **columns):
    """One row, ten seconds into each minute. A column may be a function of the minute."""
    return [
        {"time": at(minute) + 10, "node": "n1"}
        | {name: value(minute) if callable(value) else value for name, value in columns.items()}
        for minute in minutes
    ]


def add(store, *given, **tables):
    with store.change() as change:
        for table, some in tables.items():
            change.append(table, pl.DataFrame(some, infer_schema_length=None))
        for kind in {type(record) for record in given}:
            records.put(change, kind, [record for record in given if type(record) is kind])


def found(store, until):
    risks.update(store, until)
    return sorted(records.active(store.snapshot(), Risk, after=0), key=lambda risk: (risk.start_time, risk.part))


def ask(store, sql):
    with open_views(store.folder, used_in=sql) as views:
        return views.sql(sql).fetchall()
