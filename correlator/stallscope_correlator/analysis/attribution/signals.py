"""What attribution knows about one job in one second. The files in `sql/` compute it."""

import math
from collections.abc import Iterable
from typing import Generic, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value")
STALE_S = 3
"""GPU readings that are older come from an exporter's cache."""


class Signals(msgspec.Struct, Generic[Value], gc=False):
    """A signal that was not measured is NaN, so that no comparison with it holds.

    Shares are 0 to 1, and rates are per second. On several nodes, a host signal is the highest node's.
    """

    # What it holds.
    nodes: Value
    in_use: Value
    coverage: Value
    on_demand: Value
    # What the job says of itself.
    throughput: Value
    reports_progress: Value
    requests_queued: Value
    requests_running: Value
    # Work, from the best measure to the worst: the mean over the job's GPUs.
    tensor_work: Value
    sm_work: Value
    power_work: Value
    busy: Value
    sm_active: Value
    gpu_age_s: Value
    # How its GPUs differ.
    least_busy: Value
    busiest_lead: Value
    activity_spread: Value
    activity_gap: Value
    busiest_excess: Value
    usual_busy: Value
    busy_gap: Value
    idle_gpus: Value
    node_lead: Value
    numa_split: Value
    # By how much its slowest device falls short of its peers.
    clock_lag: Value
    limit_lag: Value
    pcie_lag: Value
    port_lag: Value
    # Its worst GPU.
    clock_mhz: Value
    clock_share: Value
    temperature_c: Value
    thermal_slowdown: Value
    power_brake: Value
    hardware_slowdown: Value
    power_capped: Value
    power_limit_w: Value
    gpu_lost: Value
    memory_errors: Value
    corrected_errors: Value
    pcie_width: Value
    pcie_generation: Value
    pcie_load: Value
    nvlinks_up: Value
    gpu_link_errors: Value
    nvlink_mib: Value
    # Its cgroup and its processes.
    cores: Value
    cpu_pressure: Value
    cpu_throttled: Value
    io_pressure: Value
    memory_pressure: Value
    processes: Value
    helper_cores: Value
    busiest_helper: Value
    main_thread: Value
    runqueue: Value
    major_faults: Value
    blocked: Value
    storage_waiters: Value
    memory_waiters: Value
    peer_waiters: Value
    read_call_mib: Value
    write_call_mib: Value
    written_mib: Value
    # Its nodes, which neighbours share.
    swap_in_pages: Value
    disk_queue: Value
    disk_read_mib: Value
    disk_written_mib: Value
    sent_mib: Value
    loopback_mib: Value
    link_load: Value
    link_mbit: Value
    link_errors: Value
    segments_out: Value
    segments_in: Value
    retransmits: Value
    out_of_order: Value
    tcp_timeouts: Value
    rdma_mib: Value
    rdma_packets: Value
    rdma_mbit: Value
    port_load: Value
    rdma_losses: Value
    rdma_link_errors: Value
    transmit_wait: Value
    congestion_notices: Value
    paused_by_peer: Value
    paused_peer: Value
    # The worst of the file systems that it uses.
    mount_hung: Value
    mount_waiting: Value
    mount_operations: Value
    mount_written_mib: Value
    mounts_are_own: Value
    uncounted_mount: Value
    # Events of the last 30 seconds.
    hardware_event: Value
    oom_killed: Value
    # With a default, because older states lack it.
    mean_gpu_age_s: Value = math.nan  # type: ignore[assignment]


class Places(msgspec.Struct, gc=False):
    """Where the signals were worst. A device is written `GPU 3 on NODE`."""

    slowest_gpu: str | None = None
    faulty_gpu: str | None = None
    busiest_gpu: str | None = None
    idlest_gpu: str | None = None
    busiest_node: str | None = None
    idlest_node: str | None = None
    cpu_node: str | None = None
    memory_node: str | None = None
    storage_node: str | None = None
    network_node: str | None = None
    wait_channel: str | None = None
    disk: str | None = None
    rdma_port: str | None = None
    paused_node: str | None = None
    pausing_node: str | None = None
    mount: str | None = None
    mount_target: str | None = None
    event: str | None = None
    event_place: str | None = None


class Moment(msgspec.Struct, gc=False):
    t: int
    """The Unix second at which it begins."""
    gpus: int
    signals: Signals[float]
    places: Places
    state: str = "working"
    lost: float = 0
    """The share of the second that is booked to `state`."""
    second_cause: str | None = None
    second_lost: float = 0
    """The share that goes to a fault on top of the first."""
    progress: float | None = None
    """Work as a share of normal, once there is something to compare with."""
    standing_loss: float = 0
    """What that normal itself falls short by, going by peers."""


UNMEASURED: Signals[float] = Signals(*[math.nan] * len(Signals.__struct_fields__))


def _from_to(names: tuple[str, ...], first: str, last: str) -> tuple[str, ...]:
    return names[names.index(first) : names.index(last) + 1]


HOST_SIGNALS = _from_to(Signals.__struct_fields__, "cores", "uncounted_mount")
HOST_PLACES = _from_to(Places.__struct_fields__, "cpu_node", "mount_target")


def mean_of(many: Iterable[Signals[float]]) -> Signals[float]:
    values, known = _table(many)
    return _if_mostly_known(np.nansum(values, axis=0) / np.maximum(known, 1), known, len(values))


def median_of(many: Iterable[Signals[float]]) -> Signals[float]:
    values, known = _table(many)
    values.sort(axis=0)  # NaN goes last.
    middle = np.take_along_axis(values, np.stack([(known - 1) // 2, known // 2]), axis=0)
    return _if_mostly_known(middle.mean(axis=0), known, len(values))


def _table(many: Iterable[Signals[float]]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    values = np.array(list(map(msgspec.structs.astuple, many)), np.float64)
    return values, np.count_nonzero(~np.isnan(values), axis=0)


def _if_mostly_known(summary: NDArray[np.float64], known: NDArray[np.int64], rows: int) -> Signals[float]:
    """A signal that was measured less than half of the time is not measured."""
    return Signals(*np.where(2 * known >= rows, summary, math.nan).tolist())
