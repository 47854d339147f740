"""The tables of the node's CPUs and memory, and of each job's cgroup and processes."""

from stallscope_collector.schema import Row, increase, interval, label, measure, state


class Host(Row, table="host"):
    """The node's CPUs and memory, every second."""

    interval_ms: int | None = interval()
    cpus: int | None = measure("CPUs online.", least=1, most=65_536)
    cpu_user_ms: int | None = increase("CPU time in programs, over all CPUs.")
    cpu_system_ms: int | None = increase("CPU time in the kernel and its interrupts.")
    cpu_iowait_ms: int | None = increase("Idle CPU time with I/O outstanding.")
    cpu_steal_ms: int | None = increase("CPU time that the hypervisor kept.")
    memory_total_mib: int | None = measure("Installed memory.")
    memory_available_mib: int | None = measure("Memory that can be had without swapping.")
    memory_dirty_mib: int | None = measure("Written data that is not yet on storage.")
    swap_in_pages: int | None = increase("Pages read back from swap.")
    major_faults: int | None = increase("Page faults that needed a read.")
    oom_kills: int | None = increase("Processes killed for lack of memory.")
    cpu_pressure_ms: int | None = increase("Time in which some task waited for a CPU.")
    io_pressure_ms: int | None = increase("Time in which some task waited for I/O.")
    memory_pressure_ms: int | None = increase("Time in which some task waited for memory.")


class Cgroup(Row, table="cgroup"):
    """The cgroup of each workload that holds a GPU, every second."""

    workload: str | None = label("As in `gpu_holder`.")
    interval_ms: int | None = interval()
    cpu_ms: int | None = increase("CPU time used.")
    cpu_throttled_ms: int | None = increase("Time held back by its CPU quota.")
    cpu_pressure_ms: int | None = increase("Time in which some of its tasks waited for a CPU.")
    io_pressure_ms: int | None = increase("Time in which some of its tasks waited for I/O.")
    memory_pressure_ms: int | None = increase("Time in which some of its tasks waited for memory.")
    memory_used_mib: int | None = measure("Memory charged to it, with the page cache.")
    disk_read_kib: int | None = increase("Read from block devices.")
    disk_written_kib: int | None = increase("Written to block devices.")


class Tasks(Row, table="tasks"):
    """The processes of each workload that holds a GPU, every second. States are those of their main threads."""

    workload: str | None = label("As in `gpu_holder`.")
    interval_ms: int | None = interval()
    processes: int | None = measure("Processes that were read.")
    cpu_ms: int | None = increase("CPU time of all of them.")
    helper_cpu_ms: int | None = increase("CPU time of those not on a GPU, such as data loaders.")
    busiest_helper_ms: int | None = increase("CPU time of the busiest of those.")
    busiest_main_thread_ms: int | None = increase("CPU time of the busiest main thread of a process on a GPU.")
    longest_runqueue_ms: int | None = increase("The longest that one of them was ready to run and had no CPU.")
    major_faults: int | None = increase("Page faults that needed a read.")
    read_call_kib: int | None = increase("Passed through read calls: any file system, but also pipes and sockets.")
    write_call_kib: int | None = increase("Passed through write calls: any file system, but also pipes and sockets.")
    storage_read_kib: int | None = increase("Fetched from storage. FUSE and direct network I/O may be missing.")
    storage_written_kib: int | None = increase("Bound for storage. FUSE and direct network I/O may be missing.")
    blocked: int | None = measure("Processes in uninterruptible sleep.")
    waiting_for_storage: int | None = measure("Processes asleep in a block device or any file system.")
    waiting_for_memory: int | None = measure("Processes asleep in reclaim or swap.")
    waiting_for_peer: int | None = measure("Processes on a GPU that are asleep on a lock or a socket.")
    wait_channel: str | None = state("The kernel function in which most blocked processes sleep.")


ROWS = Host, Cgroup, Tasks
