"""The GPUs wait for reads or metadata."""

from functools import partial

import numpy as np

from stallscope_correlator.analysis.causes.comparison import FULL_CPU, PROPORTION, STEADY_FLOW_MIB, Comparison
from stallscope_correlator.analysis.causes.rule import DOUBLED, HALF, TWO_BLOCKS_S, Rule, Search, Tier
from stallscope_correlator.analysis.signals.arrays import Floats, Mask, measured, otherwise
from stallscope_correlator.analysis.signals.catalogue import Signals

NOTICEABLE = 0.03
"""Healthy training has 1 to 2 % of I/O pressure, and less of the other kinds."""
FULLY_OCCUPIED = 0.8
"""A loader that limits a job works or waits for at least this share of its time."""
SLOWER = 3
"""A shared server's latency varies by a factor of two without harm."""

_rule = partial(Rule, "storage", summary="waiting for storage", starves=True)
_EVIDENCE = "storage_waiters", "waiting_threads", "disk_queue", "mount_latency", "read_mib"
# Jobs read things of different cost, so equally slow mounts differ widely. Where their past does not say by how much,
# the root brings them closer.
FROM_MOUNTS = Search("mount_latency", ("mount", "server"), np.sqrt, has_own_level=True)
FROM_WRITES = Search("write_latency", ("mount", "server"))


def waiters(signals: Signals) -> Floats:
    return np.fmax(signals.storage_waiters, signals.waiting_threads)


def pressure(signals: Signals) -> Floats:
    """As far as tasks or devices bear it out. A thread that is idle in io_uring may not have been sampled."""
    seen = np.fmax(waiters(signals), np.fmax(signals.disk_queue, signals.mount_waiting))
    return np.minimum(signals.io_pressure, otherwise(seen / PROPORTION, 1))


def is_waited_for(job: Comparison) -> Mask:
    """Some loaders always wait while a job runs."""
    more_waiters = waiters(job.now) - otherwise(waiters(job.normal), 0) * (1 - job.drop)
    return np.asarray(np.fmax(pressure(job.now), more_waiters) >= PROPORTION * job.drop)


def _hung(signals: Signals) -> Floats:
    return np.fmax(signals.mount_hung, signals.mount_silent)


def _waiting_loaders(signals: Signals) -> Floats:
    """The share of its loaders that wait. Some always do, in a job that keeps ahead of its GPUs."""
    return np.minimum(waiters(signals) / np.fmax(signals.processes - signals.gpus / signals.nodes, 1), 1)


def mount_is_slow(job: Comparison) -> Mask:
    is_slower = job.now.mount_latency >= SLOWER * job.normal.mount_latency
    return is_slower & (job.rise("mount_waiting") >= PROPORTION * job.drop) & ~job.may_be_saving


def reads_are_as_quick(job: Comparison) -> Mask:
    growth = np.fmax(job.now.disk_latency / job.normal.disk_latency, job.now.mount_latency / job.normal.mount_latency)
    return np.asarray(growth < SLOWER)


def _node_is_served_as_ever(job: Comparison) -> Mask:
    """Exporters do not show a job's own reads, so its node's stand in for them."""
    now, normal = (np.fmax(each.disk_read_mib, each.mount_read_mib) for each in (job.now, job.normal))
    return job.is_scraped & reads_are_as_quick(job) & (now > normal * (1 - PROPORTION * job.drop))


def _may_use_it(job: Comparison) -> Mask:
    return ~measured(waiters(job.now)) & ~(job.is_scraped & job.lacks_demand)


def _holds_up_loading(job: Comparison) -> Mask:
    """Loaders that have time to spare keep ahead of the GPUs, whatever they wait for."""
    now = job.now
    occupied = now.busiest_loader + np.fmax(pressure(now), _waiting_loaders(now)) + otherwise(now.cpu_pressure, 0)
    have_time = (now.busiest_loader >= NOTICEABLE) & (occupied < FULLY_OCCUPIED) & ~measured(job.drop)
    return ~job.fed & ~_node_is_served_as_ever(job) & ~have_time & ~job.may_be_saving


def _reads_from_a_slow_mount(job: Comparison) -> Mask:
    """Another job's large requests raise a mount's mean latency, and make none of this job's slower."""
    added_mib = job.rise("mount_written_mib") + job.rise("mount_read_mib")
    has_other_traffic = added_mib > np.fmax(job.normal.mount_read_mib, STEADY_FLOW_MIB)
    needs_little = job.normal.read_mib < STEADY_FLOW_MIB
    is_denied = job.fed | needs_little | job.lacks_demand | has_other_traffic | (job.now.waiting_threads == 0)
    return np.asarray(mount_is_slow(job) & (job.now.mounts_listed > 0) & ~is_denied)


HUNG = (
    # Nothing completes on a dead server, so its counters and the job both look idle.
    _rule(
        Tier.JOB,
        summary="waiting for {part}, which is hung",
        signal=_hung,
        rise=PROPORTION,
        is_defect=True,
        is_stop=True,
        when=lambda job: ~job.fed & ((job.now.mounts_listed > 0) | is_waited_for(job) | _may_use_it(job)),
        evidence=("io_pressure", "storage_waiters"),
        search=Search("mount_hung", ("mount", "server"), otherwise=Search("mount_silent", ("mount",))),
    ),
)

RULES = (
    _rule(
        Tier.JOB,
        signal="mount_latency",
        rise=0,
        growth=SLOWER,
        when=lambda job: ~job.fed & mount_is_slow(job) & is_waited_for(job),
        evidence=("io_pressure", "storage_waiters", "waiting_threads", "read_mib"),
        search=FROM_MOUNTS,
    ),
    _rule(
        Tier.JOB,
        signal=pressure,
        rise=NOTICEABLE,
        level=NOTICEABLE,
        measures_time=True,
        when=_holds_up_loading,
        rules_out=("its own writes",),
        evidence=("io_pressure", *_EVIDENCE),
        search=Search("io_pressure"),
    ),
    # Network file systems and FUSE raise no I/O pressure.
    _rule(
        Tier.JOB,
        signal=_waiting_loaders,
        rise=NOTICEABLE,
        growth=DOUBLED,
        level=NOTICEABLE,
        measures_time=True,
        when=lambda job: _holds_up_loading(job) & ~(job.now.busiest_loader >= FULL_CPU),
        evidence=_EVIDENCE,
        search=Search("storage_waiters", otherwise=Search("waiting_threads")),
    ),
)

# Loaders always have some requests open, so any sign that they lack CPUs outranks or contradicts this.
OBJECT_STORES = (
    _rule(
        Tier.JOB,
        summary="waiting for the object store {part}",
        signal="endpoint_waiters",
        rise=HALF,
        level=HALF,
        cost=lambda signals: signals.endpoint_waiters,
        when=lambda job: ~(np.fmax(job.now.busiest_loader, job.now.main_thread) >= FULL_CPU),
        shortest_s=TWO_BLOCKS_S,
        search=Search("endpoint_waiters"),
    ),
)

ON_THE_NODE = (
    # A job that reads through io_uring has neither I/O pressure nor sleeping threads to show for it.
    _rule(
        Tier.NODE,
        signal="disk_queue",
        rise=1,
        growth=SLOWER,
        when=lambda job: (job.now.in_io_uring > 0) & ~job.fed & job.fell("disk_read_mib"),
        evidence=("in_io_uring",),
        search=Search("disk_queue"),
    ),
    _rule(
        Tier.NODE,
        signal="mount_latency",
        rise=0,
        growth=SLOWER,
        when=_reads_from_a_slow_mount,
        rules_out=("CPUs and memory",),
        evidence=("mount_waiting", "read_mib"),
        search=FROM_MOUNTS,
    ),
)
