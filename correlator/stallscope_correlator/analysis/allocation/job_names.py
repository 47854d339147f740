"""The one text by which analysis knows a job attempt, and the name of a job that no scheduler lists."""

import re
from functools import lru_cache

import polars as pl

from stallscope_correlator.common.workloads import POD_PREFIX, UNNAMED

_SEPARATOR = "\x1f"
_NAMES_IN_CGROUPS = (
    ("", re.compile(r"/job_(\d+)$")),
    ("", re.compile(r"slurm[^/]*/(s[0-9A-Z]{13})$")),
    ("pod-", re.compile(r"pod([0-9a-f]{8}[-_0-9a-f]{24,28})[^/]*$")),
    ("container-", re.compile(r"([0-9a-f]{12})[0-9a-f]{52}[^/]*$")),
)

JOB_KEY = pl.concat_str("job", "cluster", "attempt", separator=_SEPARATOR, ignore_nulls=True)
"""From the columns of a stored row. A job that no scheduler lists has neither cluster nor attempt."""


def with_stored_names(rows: pl.DataFrame) -> pl.DataFrame:
    """Split the key in `job` into the three columns."""
    fields = pl.col("value").str.splitn(_SEPARATOR, 3).struct.rename_fields(["job", "cluster", "attempt"])
    runs = rows["job"].rle().struct.unnest().select(fields.struct.unnest()).cast({"attempt": pl.Int64})
    return rows.with_columns(runs[rows["job"].rle_id()])


def job_id(key: str) -> str:
    return key.partition(_SEPARATOR)[0]


@lru_cache(2**16)
def workload_name(node: str, workload: str) -> str:
    """What a scheduler calls a workload, or else the name that it gets as a job. In SQL this is `_cgroup_name`."""
    if workload == UNNAMED or workload.startswith(POD_PREFIX):
        return workload.removeprefix(POD_PREFIX)
    for prefix, pattern in _NAMES_IN_CGROUPS:
        if found := pattern.search(workload):
            return prefix + found[1].replace("_", "-")
    return f"{node}:{workload.removeprefix('pid:')}"
