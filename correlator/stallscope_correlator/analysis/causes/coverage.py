"""What was not measured, and which layers that leaves open."""

from collections.abc import Callable

import numpy as np

from stallscope_correlator.analysis.causes.comparison import WHOLE, Comparison
from stallscope_correlator.analysis.causes.rule import Layer
from stallscope_correlator.analysis.signals.arrays import Mask, measured

SIGNALS = {
    "gpu_activity": "sm",
    "clock_reasons": "reasons_read",
    "pressure": "io_pressure",
    "processes": "processes",
    "process_io": "read_mib",
    "wait_channels": "peer_waiters",
    "disks": "disk_queue",
    "ethernet": "sent_mib",
    "tcp": "retransmits",
    "rdma": "rdma_mib",
}
"""Each name in a stall's `not_measured`, and a signal that is there when it is measured."""


def _none_of(job: Comparison, *names: str) -> Mask:
    return np.asarray(~np.any([measured(getattr(job.now, name)) for name in names], axis=0))


def _lacks_pressure(job: Comparison, kind: str, process_signal: str) -> Mask:
    """The node's pressure stands in for the job's only in the rules for scraped nodes."""
    stands_in = job.is_scraped & ~_none_of(job, f"node_{kind}_pressure")
    return _none_of(job, f"{kind}_pressure", process_signal) & ~stands_in


def _network(job: Comparison) -> Mask:
    rdma = job.uses_rdma & ((job.now.unread_wait > 0) | _none_of(job, "transmit_wait", "notices", "paused"))
    tcp = job.uses_tcp & _none_of(job, "retransmits", "own_retransmits")
    # A job on several nodes talks over something, even if no counter shows it.
    return rdma | tcp | ((job.now.nodes > 1) & _none_of(job, "sent_mib", "segments_out", "rdma_mib"))


IS_OPEN: dict[Layer, Callable[[Comparison], Mask]] = {
    "storage": lambda job: _lacks_pressure(job, "io", "storage_waiters"),
    "CPUs and memory": lambda job: _lacks_pressure(job, "cpu", "processes"),
    "heat and power": lambda job: _none_of(job, "reasons_read") & ~job.held("clock"),
    "network": _network,
    "its own writes": lambda job: (
        job.stopped & _none_of(job, "write_call_mib", "disk_written_mib", "mount_written_mib")
    ),
}
"""Whether a layer could be the cause with nothing to show for it."""


def not_measured(job: Comparison) -> dict[str, Mask]:
    return {name: _none_of(job, signal) for name, signal in SIGNALS.items()} | {
        "rdma_transmit_wait": job.now.unread_wait > 0,
        "file_system_counters": job.now.uncounted_mount > 0,
        "fresh_gpu_readings": job.is_stale,
        "some_nodes": job.now.coverage < WHOLE,
    }
