"""The GPUs wait for CPUs that others hold, or for the job's own preprocessing."""

from functools import partial

import numpy as np

from stallscope_correlator.analysis.causes.comparison import FULL_CPU, Comparison
from stallscope_correlator.analysis.causes.rule import HALF, HOST, TWO_BLOCKS_S, Rule, Search, Tier
from stallscope_correlator.analysis.causes.storage import NOTICEABLE
from stallscope_correlator.analysis.signals.arrays import Floats, Mask
from stallscope_correlator.analysis.signals.catalogue import Signals

HARDER = 1.5
"""Loaders that use this many times the CPU for each unit of work have been given more to do."""
UNEVEN_IDLE = 1.5
"""GPUs that are all fed alike differ in their idle time by less than this factor."""

_rule = partial(Rule, "cpu", starves=True)
_pressure = partial(_rule, Tier.JOB, rise=NOTICEABLE, level=NOTICEABLE, measures_time=True)
_LOADERS = "busiest_loader", "loader_cores", "read_mib"


def _loaders_are_the_limit(job: Comparison) -> Mask:
    """Loaders that wait for anything else use less CPU than before, in step with the work."""
    return ((job.now.busiest_loader >= FULL_CPU) & ~job.fell("loader_cores") & ~job.stopped) & ~job.fed


def _idle_beside_others(signals: Signals) -> Floats:
    return signals.idle - (1 - signals.busy)


CONTENTION = (
    _pressure("held back by its CPU quota", "cpu_throttled", evidence=("cores",), search=Search("cpu_throttled")),
    _pressure("waiting for CPUs", "cpu_pressure", evidence=("run_queue", "cores"), search=Search("cpu_pressure")),
    _pressure("waiting for CPUs", "run_queue", evidence=("cores",), search=Search("run_queue")),
)

PREPROCESSING = (
    _rule(
        Tier.JOB,
        "waiting for its own preprocessing",
        lambda signals: signals.idle * (signals.busiest_loader >= FULL_CPU),
        rise=NOTICEABLE,
        level=NOTICEABLE,
        measures_time=True,
        when=_loaders_are_the_limit,
        shortest_s=TWO_BLOCKS_S,
        evidence=_LOADERS,
        search=Search("loader_cores", is_own_work=True),
    ),
    _rule(
        Tier.JOB,
        "waiting for its own preprocessing",
        "loader_cores",
        rise=HALF,
        growth=HARDER,
        when=lambda job: ~job.fed & ~job.stopped,
        shortest_s=TWO_BLOCKS_S,
        evidence=_LOADERS,
        search=Search("loader_cores", is_own_work=True),
    ),
)

PLACEMENT = (
    # GPUs on the far socket are fed more slowly, and the others spin for them.
    _rule(
        Tier.PATTERN,
        "its GPUs on {part} are on different NUMA nodes, though they would fit in one",
        lambda signals: np.where(signals.numa_split > HALF, _idle_beside_others(signals), 0),
        level=NOTICEABLE,
        cost=lambda signals: signals.idle,
        when=lambda job: job.has_peers & (job.now.idle > UNEVEN_IDLE * (1 - job.now.busy)),
        is_defect=True,
        rules_out=HOST,
        evidence=("idle", "busy"),
        search=Search("numa_split"),
    ),
)
