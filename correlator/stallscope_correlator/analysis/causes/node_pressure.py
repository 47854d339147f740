"""The GPUs wait for their node's storage, CPUs or memory, where only exporters tell of that node.

They show no process, and often no cgroup. The node's waiting may be a neighbour's, so it explains only a drop.
"""

from functools import partial

import numpy as np

from stallscope_correlator.analysis.causes.comparison import PROPORTION, Comparison
from stallscope_correlator.analysis.causes.rule import Rule, Search, Tier
from stallscope_correlator.analysis.causes.storage import (
    FROM_MOUNTS,
    NOTICEABLE,
    SLOWER,
    mount_is_slow,
    reads_are_as_quick,
)
from stallscope_correlator.analysis.signals.arrays import Floats, Mask, measured, otherwise
from stallscope_correlator.analysis.signals.catalogue import Signals

_pressure = partial(Rule, tier=Tier.NODE, starves=True, rise=NOTICEABLE, measures_time=True)


def _stands_in(job: Comparison, own: str) -> Mask:
    return job.is_scraped & ~measured(getattr(job.now, own)) & ~job.lacks_demand & (job.past_s > 0)


def _io_pressure(signals: Signals) -> Floats:
    """As far as reads bear it out. Other programs' writes raise it too, and hold up no job."""
    reading = np.fmax(signals.disk_reading, signals.mount_waiting)
    return np.minimum(signals.node_io_pressure, otherwise(reading / PROPORTION, 1))


RULES = (
    _pressure(
        "memory",
        summary="short of host memory",
        signal="node_memory_pressure",
        # Slow storage also raises memory pressure a little.
        when=lambda job: (
            _stands_in(job, "memory_pressure") & ~(job.rise("node_memory_pressure") < job.rise("node_io_pressure") / 2)
        ),
        evidence=("swap_in",),
        search=Search("node_memory_pressure"),
    ),
    Rule(
        "storage",
        Tier.NODE,
        "waiting for storage",
        "mount_latency",
        rise=0,
        growth=SLOWER,
        starves=True,
        when=lambda job: _stands_in(job, "mounts_listed") & mount_is_slow(job),
        evidence=("mount_waiting", "node_io_pressure"),
        search=FROM_MOUNTS,
    ),
    _pressure(
        "storage",
        summary="waiting for storage",
        signal=_io_pressure,
        # A neighbour that reads more raises the pressure too, and makes no read slower.
        when=lambda job: _stands_in(job, "io_pressure") & ~reads_are_as_quick(job) & ~job.may_be_saving,
        evidence=("node_io_pressure", "disk_latency", "mount_latency"),
        search=Search("node_io_pressure"),
    ),
    _pressure(
        "cpu",
        summary="waiting for CPUs",
        signal="node_cpu_pressure",
        when=lambda job: _stands_in(job, "cpu_pressure"),
        search=Search("node_cpu_pressure"),
    ),
)
