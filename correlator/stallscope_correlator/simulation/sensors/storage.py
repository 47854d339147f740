"""NFS mounts and each node's local disk. By Little's law, the time that requests took is the readers' wait."""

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


def tables(seen: RowBuilder) -> Tables:
    effort, mounts = ProcessActivity(seen), len(EXPORTS)
    node, mount = np.divmod(np.arange(seen.cluster.nodes * mounts), mounts)
    names = {
        "file_system": (seen.cluster.names["mount"], mount),
        "mount_point": ([f"/{export}" for export in EXPORTS], mount),
    }
    hung = seen["hung_mount"] > 0
    for second in range(HUNG_AFTER_S):
        hung = (seen["hung_mount"] > 0) & seen.previous(f"hung {second}", hung)
    counters = _mounts(seen, effort, mount)
    yield (
        "mount",
        seen.rows(
            node,
            **names,
            fs_type="nfs4",
            server=(seen.cluster.names["server"], MOUNT_SERVER[mount]),
            interval_ms=1000,
            **counters,
            hung=hung[:, mount],
        ),
    )
    space = {"size_mib": 2**29, "available_mib": 2**27, "inodes": 2**31, "inodes_available": 2**30}
    answered = np.where(hung[:, mount], np.nan, 1)
    due = seen.due(30)[:, None] | hung[:, mount]
    sizes = {name: size * answered for name, size in space.items()}
    yield "mount_space", seen.rows(node, 5, due, **names, fs_type="nfs4", **sizes, hung=hung[:, mount])
    yield "job_mount", _job_mounts(seen, effort)
    yield "disk", _disks(seen, effort)


def _mounts(seen: RowBuilder, effort: ProcessActivity, mount: Array) -> dict[str, Array]:
    shape = seen.seating.seat

    def on_mount(by_seat: Array) -> Array:
        return seen.added(by_seat, seen.seating.seat_node * len(EXPORTS) + shape["mount"], len(mount))

    answers = seen["hung_mount"][:, mount] == 0
    stretch = seen["mount_stretch"][:, mount] * answers
    read_kib = seen.noisy(on_mount(effort.read_kib * ~shape["local_data"]), 0.03)
    written_kib = seen.noisy(on_mount(effort.written_kib), 0.05)
    readers = on_mount((effort.worker_io + 0.07 * effort.starting) * effort.workers * ~shape["local_data"])
    getattrs = seen.rare(read_kib, 3) * answers
    write_ms = written_kib / REQUEST_KIB * WRITE_MS / np.maximum(seen["write_speed"][:, mount], 1e-3)
    wait_ms = seen.noisy(1000 * readers * answers + write_ms + getattrs * GETATTR_MS * stretch, 0.08)
    reads = on_mount(effort.read_kib * ~shape["local_data"] / shape["request_kib"])
    operations = np.ceil(reads + written_kib / REQUEST_KIB) + getattrs
    return {
        "operations": operations,
        "read_kib": read_kib,
        "written_kib": written_kib,
        "wait_ms": wait_ms * (operations > 0),
        "queue_ms": (0.03 * wait_ms + 0.3 * write_ms) * (operations > 0),
        "retransmits": np.zeros(len(mount)),
        "in_flight": np.where(answers, seen.random.poisson(wait_ms / 1000), 1 + readers),
    }


def _job_mounts(seen: RowBuilder, effort: ProcessActivity) -> pl.DataFrame:
    seating, mount = seen.seating, seen.seating.seat["mount"]
    common = {"workload": workload(seen), "has_counters": 1}
    remote = {
        "file_system": (seen.cluster.names["mount"], mount),
        "fs_type": "nfs4",
        "mount_point": ([f"/{export}" for export in EXPORTS], mount),
    }
    local = {"file_system": f"/dev/{DISK}", "fs_type": "ext4", "mount_point": "/local"}
    return pl.concat(
        seen.rows(seating.seat_node, 10, effort.running & used, **common, **names)  # type: ignore[arg-type]
        for used, names in ((True, remote), (seating.seat["local_data"], local))
    )


def _disks(seen: RowBuilder, effort: ProcessActivity) -> pl.DataFrame:
    def on_node(by_seat: Array) -> Array:
        return seen.added(by_seat * seen.seating.seat["local_data"], seen.seating.seat_node, seen.cluster.nodes)

    read_kib = seen.noisy(on_node(effort.read_kib), 0.03)
    read_ms = seen.noisy(1000 * on_node((effort.worker_io + 0.01 * effort.starting) * effort.workers), 0.05)
    writes = seen.rare(read_kib, 4) * 3 + np.rint(400 * seen["bystander"])
    write_ms = writes * 0.5 * (1 + seen["slow_disk"])
    queue_ms = read_ms + write_ms
    return seen.rows(
        seen.nodes,
        device=DISK,
        interval_ms=1000,
        stacked=0,
        reads=np.ceil(on_node(effort.read_kib / seen.seating.seat["request_kib"])),
        writes=writes,
        read_kib=read_kib,
        written_kib=256 * writes,
        read_ms=read_ms,
        write_ms=write_ms,
        busy_ms=1000 * (1 - np.exp(-queue_ms / 1000)),
        queue_ms=queue_ms,
        in_flight=seen.random.poisson(queue_ms / 1000),
    )
