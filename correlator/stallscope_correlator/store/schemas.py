"""The columns of every stored table."""

from typing import Any

import msgspec
import polars as pl

from stallscope_collector import plugins
from stallscope_collector.tables import TABLES
from stallscope_correlator.common import records
from stallscope_correlator.common.records import Record
from stallscope_correlator.store import roll_up_columns
from stallscope_correlator.store.manifest import FOREVER

TIME = pl.Datetime("us", "UTC")
TEXTS = pl.List(pl.String)

TELEMETRY = {
    table: pl.Schema(
        {"time": TIME, "node": pl.String()}
        | {name: pl.Int64() if column.limits else pl.String() for name, column in row.columns.items()}
    )
    for table, row in TABLES.items()
}
SCRAPED = (
    *("gpu", "gpu_counters", "gpu_info", "gpu_holder", "event", "node_power"),
    *("host", "cgroup", "disk", "mount", "nic", "tcp", "rdma_port"),
)
"""The tables that a Prometheus server can fill."""
LONGEST_INTERVAL_S = 60
"""The most that one of its rows stands for."""
IMPORTED = {table: f"{table}_imported" for table in SCRAPED}
"""Where the rows of its history are kept."""
ROLL_UPS = {
    f"{table}_{resolution}": pl.Schema({"time": TIME, "node": pl.String()} | roll_up_columns.columns(table))
    for table in roll_up_columns.SUMMARISED
    for resolution in ("minutes", "hours")
}

# `settled` is the time of the saved state that came with a row. Going back to a state withdraws all later rows.
_ATTEMPT = {"cluster": pl.String(), "attempt": pl.Int64()}
_PROVENANCE = {"rules_version": pl.Int32(), "settled": pl.Int64()}
RESULTS = {
    "stalls": pl.Schema(
        {
            "job": pl.String(),
            "cause": pl.String(),
            "start_time": TIME,
            "end_time": TIME,
            "detected_time": TIME,
            "ongoing": pl.Boolean(),
            "lost_fraction": pl.Float64(),
            "lost_gpu_seconds": pl.Float64(),
            "confidence": pl.Float64(),
            "summary": pl.String(),
            "culprits": TEXTS,
            "evidence": TEXTS,
            "not_measured": TEXTS,
        }
        | _PROVENANCE
        | _ATTEMPT
        | {"gpus": pl.Int64(), "part_kind": pl.String(), "part": pl.String(), "aggressor": pl.String()}
        | {"id": pl.String(), "chronic": pl.Boolean()}
    ),
    "ledger": pl.Schema(
        {"time": TIME, "job": pl.String(), "node": pl.String(), "state": pl.String(), "gpu_ms": pl.Int64()}
        | _PROVENANCE
        | _ATTEMPT
        | {"chronic": pl.Boolean()}
    ),
    "timeline": pl.Schema(
        {"time": TIME, "job": pl.String(), "state": pl.String(), "progress": pl.Float32()}
        | _PROVENANCE
        | _ATTEMPT
        | {"gpus": pl.Int64()}
        | dict.fromkeys(("utilisation", "sm_active", "tensor_work"), pl.Float32())
    ),
    "job_gpus": pl.Schema(
        {"time": TIME} | dict.fromkeys(("job", "node", "gpu", "origin"), pl.String()) | _PROVENANCE | _ATTEMPT
    ),
}
RESULTS |= {
    "ledger_hours": RESULTS["ledger"],
    "ledger_days": RESULTS["ledger"],
    "timeline_minutes": pl.Schema({**RESULTS["timeline"], "progress_min": pl.Float32(), "seconds": pl.Int64()}),
}
RESULT_ROLL_UPS = {"ledger": "ledger_hours", "ledger_hours": "ledger_days", "timeline": "timeline_minutes"}
"""The coarser form of each result that has one."""
ROLL_UP_DELAY_S = 300
"""A coarse form of a result whose last `settled` is S holds the rows settled by S with a time before S less this."""

LAST_SEEN = {
    f"{table}_seen": pl.Schema(
        {name: TELEMETRY[table][name] for name in ("time", "node", *names)} | {"first_time": TIME}
    )
    for table, names in {
        "gpu": ["gpu"],
        "gpu_info": list(TABLES["gpu_info"].columns),
        "source_health": ["source", "status", "detail"],
    }.items()
}
"""The last row about each thing, and when there was a first."""

TEAM_DAYS = pl.Schema(
    {"time": TIME}
    | _ATTEMPT
    | dict.fromkeys(("job", "team", "state"), pl.String())
    | {"gpu_ms": pl.Int64(), "chronic": pl.Boolean()}
)

RECORDS: dict[str, type[Record]] = {
    kind.table: kind for kinds in plugins.collect(records.__name__, "RECORDS") for kind in kinds
}
_PLAIN_TYPES: dict[type, Any] = {
    msgspec.inspect.StrType: pl.String(),
    msgspec.inspect.LiteralType: pl.String(),
    msgspec.inspect.IntType: pl.Int64(),
    msgspec.inspect.FloatType: pl.Float64(),
    msgspec.inspect.BoolType: pl.Boolean(),
}


def _record_schema(kind: type[Record]) -> pl.Schema:
    def dtype(shape: msgspec.inspect.Type) -> Any:
        match shape:
            case msgspec.inspect.UnionType(types=[present, _]):
                return dtype(present)
            case msgspec.inspect.ListType(item_type=item):
                return pl.List(dtype(item))
            case _:
                return _PLAIN_TYPES[type(shape)]

    fields = sorted(msgspec.structs.fields(kind), key=lambda field: field.name.endswith("_time"))
    return pl.Schema(
        {
            field.name: TIME if field.name.endswith("_time") else dtype(msgspec.inspect.type_info(field.type))
            for field in fields
        }
    )


SCHEMAS = TELEMETRY | ROLL_UPS | LAST_SEEN | RESULTS | {"team_days": TEAM_DAYS}
SCHEMAS |= {imported: TELEMETRY[table] for table, imported in IMPORTED.items()}
SCHEMAS |= {table: _record_schema(kind) for table, kind in RECORDS.items()}


def span(table: str) -> tuple[pl.Expr, pl.Expr]:
    """The first and the last second of a file, by which queries skip it."""
    if kind := RECORDS.get(table):
        start, end = pl.col("start_time").dt.epoch("s"), pl.col("end_time").dt.epoch("s").fill_null(FOREVER)
        anchor = start if kind.anchor == "start_time" else pl.col(kind.anchor)
        first, last = pl.min_horizontal(anchor, start, end), pl.max_horizontal(anchor, end)
    else:
        first = last = pl.col("settled") if table in RESULTS else pl.col("time").dt.epoch("s")
    return first.min().alias("first"), last.max().alias("last")


def time_span() -> tuple[pl.Expr, pl.Expr]:
    seconds = pl.col("time").dt.epoch("s")
    return seconds.min().alias("first"), seconds.max().alias("last")


def conform(table: str, frame: pl.DataFrame) -> pl.DataFrame:
    """Give a frame the table's columns: times from Unix seconds, and nulls for those that it lacks."""

    def column(name: str, dtype: pl.DataType) -> pl.Expr:
        if name not in frame.columns:
            return pl.lit(None, dtype).alias(name)
        return (pl.col(name) * 10**6 if dtype == TIME else pl.col(name)).cast(dtype)

    return frame.select(column(name, dtype) for name, dtype in SCHEMAS[table].items())
