"""The GPUs wait while the job writes its state."""

from functools import partial

import numpy as np

from stallscope_correlator.analysis.causes import storage
from stallscope_correlator.analysis.causes.comparison import PROPORTION, STEADY_FLOW_MIB, Comparison
from stallscope_correlator.analysis.causes.rule import Rule, Tier
from stallscope_correlator.analysis.signals.arrays import Mask, measured, otherwise
from stallscope_correlator.analysis.signals.declaration import BLOCK_S

BURST_MIB, BURST_GROWTH = 8, 3
"""A job's logs and outputs are slower than this, and steadier."""

_rule = partial(Rule, "checkpoint", summary="writing a checkpoint", starves=True, is_stop=True)


def _few_wait(job: Comparison) -> Mask:
    """The ranks write, and their loaders rest."""
    return ~(job.now.storage_waiters > otherwise(job.normal.storage_waiters, 0) + job.now.gpus / job.now.nodes + 1)


def _reads_rest(job: Comparison) -> Mask:
    """A job that is held up by slow reads goes on reading, and so does one that saves in the background."""
    return ~job.fed & _few_wait(job)


def _calls_are_for_files(job: Comparison) -> Mask:
    """FUSE shows only in write calls, but so do sockets, whose traffic falls with the work."""
    sent = otherwise(job.now.sent_mib, 0) + otherwise(job.now.loopback_mib, 0)
    return _reads_rest(job) & (storage.is_waited_for(job) | (job.now.write_call_mib > BURST_MIB + sent))


def _stops_for_storage(job: Comparison) -> Mask:
    """Slow reads let some steps through."""
    reads_stop = (job.now.read_mib < STEADY_FLOW_MIB) & (job.normal.read_mib >= STEADY_FLOW_MIB)
    stops = (job.now.stopped_share >= PROPORTION * job.drop) | reads_stop | job.is_stale
    return stops & storage.is_waited_for(job) & _few_wait(job)


def _flushes(job: Comparison) -> Mask:
    """Writes land in the page cache at once. The long part is the `fsync`, in which the job writes nothing."""
    return np.asarray((job.last_stop == "checkpoint") & _stops_for_storage(job) & ~job.is_scraped)


def _node_only_writes(job: Comparison) -> Mask:
    # One sample may hold all of a job's writes.
    has_missed_them = (job.now.tasks_read_s < BLOCK_S - 0.5) & _stops_for_storage(job)
    has_missed_them &= ~(job.rise("io_pressure") < PROPORTION * job.drop) | job.stopped
    is_unseen = ~measured(job.now.written_mib) & storage.is_waited_for(job) & job.mostly_writes
    return np.where(job.is_scraped, job.mostly_writes & _fills_the_scrape(job), has_missed_them | is_unseen)


def _fills_the_scrape(job: Comparison) -> Mask:
    """A checkpoint that lasts for several scrapes stops the job. A lesser drop may just meet others' writes."""
    waits = otherwise(job.rise("io_pressure"), job.rise("node_io_pressure")) >= PROPORTION * job.drop
    return waits & (job.drop >= 1 - PROPORTION) & ~job.lacks_demand


_EVIDENCE = "io_pressure", "storage_waiters"
RULES = (
    _rule(Tier.JOB, signal="written_mib", rise=BURST_MIB, growth=BURST_GROWTH, when=_reads_rest, evidence=_EVIDENCE),
    # Slow storage makes a trickle of a checkpoint, but then the job does nothing else.
    _rule(
        Tier.JOB,
        signal="written_mib",
        rise=STEADY_FLOW_MIB,
        growth=BURST_GROWTH,
        when=lambda job: job.stopped & storage.is_waited_for(job) & _reads_rest(job),
        evidence=_EVIDENCE,
    ),
    _rule(Tier.JOB, signal="write_call_mib", rise=BURST_MIB, when=_calls_are_for_files, evidence=_EVIDENCE),
    _rule(Tier.JOB, signal="idle", rise=storage.NOTICEABLE, when=_flushes, evidence=_EVIDENCE),
    _rule(
        Tier.NODE,
        signal=lambda signals: np.fmax(signals.disk_written_mib, signals.mount_written_mib),
        rise=BURST_MIB,
        growth=BURST_GROWTH,
        when=_node_only_writes,
        evidence=("disk_written_mib", "mount_written_mib", *_EVIDENCE),
    ),
)
