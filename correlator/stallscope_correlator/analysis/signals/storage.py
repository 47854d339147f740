"""Signals of storage: the node's disks, the file systems that a job uses, and its object stores."""

import polars as pl
from polars import col

from stallscope_correlator.analysis.signals.declaration import (
    BLOCK_S,
    Signal,
    SignalGroup,
    mib_per_second,
    per_second,
    time_share,
)

MOUNTS_IN_USE = SignalGroup(
    "job_mount",
    ("node", "workload", "file_system"),
    "workload",
    {"mounts_listed": Signal(pl.lit(1)), "uncounted_mount": Signal(1 - col("has_counters"))},
    valid_s=15,
)

GROUPS = (
    MOUNTS_IN_USE,
    SignalGroup(
        "disk",
        ("node", "device"),
        "node",
        {
            "disk_queue": Signal(time_share("queue_ms"), "longest disk queue on the node: {:.1f}"),
            "disk_reading": Signal(time_share("read_ms"), "reads under way on its busiest disk: {:,.1f}"),
            "disk_reads": Signal(per_second("reads")),
            "disk_latency": Signal(
                per_second("read_ms"), "its slowest disk's reads: {:,.1f} ms", per=("disk_reads", 1)
            ),
            "disk_read_mib": Signal(mib_per_second("read_kib")),
            "disk_written_mib": Signal(mib_per_second("written_kib"), "writes to the node's disks: {:,.0f} MiB/s"),
        },
    ),
    SignalGroup(
        "mount",
        ("node", "file_system", "server"),
        "mount",
        {
            "mount_hung": Signal(col("hung")),
            "mount_waiting": Signal(time_share("wait_ms"), "requests under way on its busiest mount: {:,.1f}"),
            "mount_operations": Signal(per_second("operations")),
            "mount_latency": Signal(
                per_second("wait_ms"), "latency of its mount: {:,.1f} ms", per=("mount_operations", 1)
            ),
            "write_latency": Signal(
                pl.when(col("written_kib") > 1024).then(per_second("wait_ms")), per=("mount_operations", 1)
            ),
            "mount_read_mib": Signal(mib_per_second("read_kib")),
            "mount_written_mib": Signal(mib_per_second("written_kib"), "writes to its mounts: {:,.0f} MiB/s"),
        },
    ),
    SignalGroup(
        "mount_space", ("node", "file_system"), "mount", {"mount_silent": Signal(pl.lit(1))}, col("hung") == 1, 5
    ),
    SignalGroup(
        "job_endpoint",
        ("node", "workload", "endpoint"),
        "workload",
        {
            # One open request to a server from which the job has fetched nothing may be its logger's.
            "endpoint_waiters": Signal(
                (col("waiting") - 1 + col("downloads").fill_null(0)).clip(0),
                "its requests that wait for an object store: {:.1f}",
            )
        },
        valid_s=BLOCK_S,  # On a busy node, its rows are up to two blocks apart.
    ),
)
