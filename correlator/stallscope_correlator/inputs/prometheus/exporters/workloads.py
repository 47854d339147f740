"""The workload that a series' labels name."""

import polars as pl
from polars import col

from stallscope_correlator.common.workloads import POD_PREFIX, SLURM_PREFIX

EXPORTERS_OWN = r".*(dcgm|node|metrics)-exporter.*"
"""Prometheus labels a series with the pod of the exporter, unless the exporter names another."""
_PAIRS = ("exported_namespace", "exported_pod"), ("pod_namespace", "pod_name"), ("namespace", "pod")
POD_LABELS = tuple(label for pair in _PAIRS for label in pair)

OF_POD = pl.coalesce(
    pl.when(col(pod) != "", ~col(pod).str.contains(EXPORTERS_OWN)).then(POD_PREFIX + col(namespace) + "/" + col(pod))
    for namespace, pod in _PAIRS
)


def of_slurm_job(job_id: pl.Expr) -> pl.Expr:
    """Null for anything but an id, with or without a step."""
    return SLURM_PREFIX + job_id.str.extract(r"^(\d{1,12})(\.\w+)?$")
