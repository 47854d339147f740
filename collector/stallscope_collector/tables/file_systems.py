"""The tables of file systems: their traffic, their free space, and which jobs use them."""

from stallscope_collector.schema import Row, increase, interval, label, measure, state

FILE_SYSTEM = "A name that is the same on every node, such as `server:/export` or Lustre's name for it."
FS_TYPE = "The kernel's name for its type, such as `nfs4` or `fuse.rclone`."
OPERATIONS = "Requests completed."
WAIT = "Time that those requests took together, queueing included. Divide by `operations` for latency."
IN_FLIGHT = "Requests outstanding at the instant of reading."


class Mount(Row, table="mount"):
    """Each network or parallel file system, once however often it is mounted. Every second where that is cheap."""

    file_system: str | None = label(FILE_SYSTEM)
    fs_type: str | None = state(FS_TYPE)
    mount_point: str | None = state("One place where it is mounted.")
    server: str | None = label("The server or cluster that it is mounted from.")
    interval_ms: int | None = interval()
    operations: int | None = increase(OPERATIONS)
    read_kib: int | None = increase("Read.")
    written_kib: int | None = increase("Written.")
    wait_ms: int | None = increase(WAIT)
    queue_ms: int | None = increase("The part of `wait_ms` spent on this node before being sent.")
    retransmits: int | None = increase("Requests sent again.")
    in_flight: int | None = measure(IN_FLIGHT, most=10**7)
    hung: int | None = measure(
        "1 while requests are outstanding and none has completed for some seconds, or the client is disconnected.",
        most=1,
    )


class MountTarget(Row, table="mount_target"):
    """Each storage or metadata target of a parallel file system. An idle and healthy one has a row every 30 s."""

    file_system: str | None = label("As in `mount`.")
    target: str | None = label("Its name, such as `OST0003`.")
    interval_ms: int | None = interval()
    operations: int | None = increase(OPERATIONS)
    wait_ms: int | None = increase(WAIT)
    in_flight: int | None = measure(IN_FLIGHT, most=10**7)
    healthy: int | None = measure("0 while this node cannot use it, or it answers no request.", most=1)


class JobMount(Row, table="job_mount", every_s=10):
    """Each file system in which a job had a file open, or its working directory, in the last minutes. Every 10 s."""

    workload: str | None = label("As in `gpu_holder`.")
    file_system: str | None = label("As in `mount` and `mount_space`.")
    fs_type: str | None = label(FS_TYPE)
    mount_point: str | None = label("Where the job sees it.")
    has_counters: int | None = measure(
        "0 if neither `mount` nor `disk` shows waits on it, as with FUSE and GPFS.",
        most=1,
        kind="identity",
    )


class UnmeasuredMount(Row, table="unmeasured_mount", every_s=10):
    """Each network or FUSE file system that a job can reach and whose latency is not read. Every 10 s, at most 8."""

    workload: str | None = label("As in `gpu_holder`.")
    file_system: str | None = label("As in `job_mount`, which says whether the job was seen to use it.")
    fs_type: str | None = label(FS_TYPE)
    mount_point: str | None = label("Where the job sees it.")


class MountSpace(Row, table="mount_space"):
    """Each file system that stores files, every 30 s, and every 5 s while it gives no answer."""

    file_system: str | None = label("As in `mount`. For a local one, its device.")
    fs_type: str | None = label(FS_TYPE)
    mount_point: str | None = label("One place where it is mounted.")
    size_mib: int | None = measure("Capacity.")
    available_mib: int | None = measure("Free for users other than root.")
    inodes: int | None = measure("Files that it can hold.")
    inodes_available: int | None = measure("Files that users can still create.")
    hung: int | None = measure("1 while `statfs` gives no answer.", most=1)


ROWS = (Mount, MountTarget, JobMount, UnmeasuredMount, MountSpace)
