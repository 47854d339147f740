"""The tables of NFS mounts and local disks. The time that requests take is the time that readers wait."""

import numpy as np
import polars as pl

from stallscope_correlator.simulation.cluster import EXPORTS, MOUNT_SERVER, Array
from stallscope_correlator.simulation.sensors.host import workload
from stallscope_correlator.simulation.sensors.process_activity import ProcessActivity
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

REQUEST_KIB = 1024
GETATTR_MS, WRITE_MS = 0.4, 12
HUNG_AFTER_S = 5
DISK = "nvme0n1"


def tables(builder: RowBuilder) -> Tables:
    processes, mounts = ProcessActivity(builder), len(EXPORTS)
    node, mount = np.divmod(np.arange(builder.cluster.nodes * mounts), mounts)
    names = {
        "file_system": (builder.cluster.names["mount"], mount),
        "mount_point": ([f"/{export}" for export in EXPORTS], mount),
    }
    hung = builder["hung_mount"] > 0
    for second in range(HUNG_AFTER_S):
        hung = (builder["hung_mount"] > 0) & builder.previous(f"hung {second}", hung)
    counters = _mounts(builder, processes, mount)
    yield (
        "mount",
        builder.rows(
            node,
            **names,
            fs_type="nfs4",
            server=(builder.cluster.names["server"], MOUNT_SERVER[mount]),
            interval_ms=1000,
            **counters,
            hung=hung[:, mount],
        ),
    )
    space = {"size_mib": 2**29, "available_mib": 2**27, "inodes": 2**31, "inodes_available": 2**30}
    answered = np.where(hung[:, mount], np.nan, 1)
    due = builder.due(30)[:, None] | hung[:, mount]
    sizes = {name: size * answered for name, size in space.items()}
    yield "mount_space", builder.rows(node, 5, due, **names, fs_type="nfs4", **sizes, hung=hung[:, mount])
    yield "job_mount", _job_mounts(builder, processes)
    yield "disk", _disks(builder, processes)


def _mounts(builder: RowBuilder, processes: ProcessActivity, mount: Array) -> dict[str, Array]:
    shape = builder.placement.allocation

    def on_mount(by_allocation: Array) -> Array:
        return builder.sum_by(
            by_allocation, builder.placement.allocation_node * len(EXPORTS) + shape["mount"], len(mount)
        )

    answers = builder["hung_mount"][:, mount] == 0
    stretch = builder["mount_stretch"][:, mount] * answers
    read_kib = builder.noisy(on_mount(processes.read_kib * ~shape["local_data"]), 0.03)
    written_kib = builder.noisy(on_mount(processes.written_kib), 0.05)
    readers = on_mount((processes.worker_io + 0.07 * processes.starting) * processes.workers * ~shape["local_data"])
    getattrs = builder.random_events(read_kib, 3) * answers
    write_ms = written_kib / REQUEST_KIB * WRITE_MS / np.maximum(builder["write_speed"][:, mount], 1e-3)
    wait_ms = builder.noisy(1000 * readers * answers + write_ms + getattrs * GETATTR_MS * stretch, 0.08)
    reads = on_mount(processes.read_kib * ~shape["local_data"] / shape["request_kib"])
    operations = np.ceil(reads + written_kib / REQUEST_KIB) + getattrs
    return {
        "operations": operations,
        "read_kib": read_kib,
        "written_kib": written_kib,
        "wait_ms": wait_ms * (operations > 0),
        "queue_ms": (0.03 * wait_ms + 0.3 * write_ms) * (operations > 0),
        "retransmits": np.zeros(len(mount)),
        "in_flight": np.where(answers, builder.random.poisson(wait_ms / 1000), 1 + readers),
    }


def _job_mounts(builder: RowBuilder, processes: ProcessActivity) -> pl.DataFrame:
    placement, mount = builder.placement, builder.placement.allocation["mount"]
    common = {"workload": workload(builder), "has_counters": 1}
    remote = {
        "file_system": (builder.cluster.names["mount"], mount),
        "fs_type": "nfs4",
        "mount_point": ([f"/{export}" for export in EXPORTS], mount),
    }
    local = {"file_system": f"/dev/{DISK}", "fs_type": "ext4", "mount_point": "/local"}
    return pl.concat(
        builder.rows(placement.allocation_node, 10, processes.running & used, **common, **names)  # type: ignore[arg-type]
        for used, names in ((True, remote), (placement.allocation["local_data"], local))
    )


def _disks(builder: RowBuilder, processes: ProcessActivity) -> pl.DataFrame:
    def on_node(by_allocation: Array) -> Array:
        return builder.sum_by(
            by_allocation * builder.placement.allocation["local_data"],
            builder.placement.allocation_node,
            builder.cluster.nodes,
        )

    read_kib = builder.noisy(on_node(processes.read_kib), 0.03)
    read_ms = builder.noisy(1000 * on_node((processes.worker_io + 0.01 * processes.starting) * processes.workers), 0.05)
    writes = builder.random_events(read_kib, 4) * 3 + np.rint(400 * builder["other_load"])
    write_ms = writes * 0.5 * (1 + builder["slow_disk"])
    queue_ms = read_ms + write_ms
    return builder.rows(
        builder.nodes,
        device=DISK,
        interval_ms=1000,
        stacked=0,
        reads=np.ceil(on_node(processes.read_kib / builder.placement.allocation["request_kib"])),
        writes=writes,
        read_kib=read_kib,
        written_kib=256 * writes,
        read_ms=read_ms,
        write_ms=write_ms,
        busy_ms=1000 * (1 - np.exp(-queue_ms / 1000)),
        queue_ms=queue_ms,
        in_flight=builder.random.poisson(queue_ms / 1000),
    )
