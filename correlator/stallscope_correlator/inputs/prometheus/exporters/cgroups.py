"""cAdvisor and cgroup_exporter: what each pod or Slurm job uses and waits for."""

import polars as pl
from polars import col

from stallscope_correlator.inputs.prometheus.exporters import workloads
from stallscope_correlator.inputs.prometheus.exporters.declaration import Exporter, Metric, TableMapping
from stallscope_correlator.inputs.prometheus.exporters.node import KIB, MIB, MS

_JOB = r".*/job_(\d+)"
_POD = r".*pod[0-9a-f_-]{32,36}(\.slice)?"


def _slurm_job(label: str) -> pl.Expr:
    return workloads.of_slurm_job(col(label).str.extract(f"^{_JOB}$"))


CADVISOR = Exporter(
    "cAdvisor",
    "cadvisor_version_info|machine_cpu_cores",
    [
        TableMapping(
            "cgroup",
            [
                Metric("cpu_ms", "container_cpu_usage_seconds_total", MS, "flow"),
                Metric("cpu_throttled_ms", "container_cpu_cfs_throttled_seconds_total", MS, "flow"),
                *(
                    Metric(f"{name}_pressure_ms", f"container_pressure_{name}_waiting_seconds_total", MS, "flow")
                    for name in ("cpu", "io", "memory")
                ),
                Metric("memory_used_mib", "container_memory_usage_bytes", MIB),
                Metric("disk_read_kib", "container_fs_reads_bytes_total", KIB, "flow"),
                Metric("disk_written_kib", "container_fs_writes_bytes_total", KIB, "flow"),
            ],
            {"workload": pl.coalesce(_slurm_job("id"), workloads.OF_POD)},
            parts=("cpu", "device"),
        )
    ],
    ("id", "cpu", "device", *workloads.POD_LABELS),
    f"id=~`{_JOB}|{_POD}`",
    # It dates each sample itself, and reads a cgroup every 10 to 20 seconds.
    jitter_s=25,
)
CGROUP_EXPORTER = Exporter(
    "cgroup_exporter",
    "cgroup_cpu_total_seconds",
    [
        TableMapping(
            "cgroup",
            [
                Metric("cpu_ms", "cgroup_cpu_total_seconds", MS, "flow"),
                Metric("memory_used_mib", "cgroup_memory_used_bytes", MIB),
            ],
            {"workload": _slurm_job("cgroup")},
        )
    ],
    ("cgroup",),
)
