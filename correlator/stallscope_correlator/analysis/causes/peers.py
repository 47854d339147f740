"""The GPUs wait for each other: for one slow GPU or node, which is a straggler, or for work that is spread unevenly."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stallscope_correlator.analysis.causes.clocks import LEAST_SLOWDOWN
from stallscope_correlator.analysis.causes.comparison import PROPORTION, WELL_FED, Comparison
from stallscope_correlator.analysis.causes.rule import HOST, Layer, Rule, Search, Tier
from stallscope_correlator.analysis.signals.arrays import Mask
from stallscope_correlator.analysis.signals.peers import CLEAR_LEAD, MOST_LONE_STAGES

MOST = 0.6
"""The time that the others wait is the whole of the loss, so unevenness must account for at least this share of it."""
BEYOND_CHANCE = 2.5
"""Standard deviations, in one block."""
INFERRED_S, UNEVEN_S = 15, 20
"""A few steps can look uneven by chance."""
LEAST_UNSEEN = 0.15
"""A job's own work varies by less than this within a phase."""

_CLOCKS: tuple[Layer, ...] = ("heat and power",)


def _uneven(cause: str, summary: str, signal: str, also: Callable[[Comparison], Mask], **more: Any) -> Rule:
    def explains_the_drop(job: Comparison) -> Mask:
        now, usual = getattr(job.now, signal), getattr(job.normal, signal).clip(0)
        deviation = np.sqrt(np.fmax(getattr(job.normal, f"{signal}_squared") - usual**2, 0))
        least = np.fmax(MOST * np.minimum(job.drop, MOST) * (1 - usual), BEYOND_CHANCE * deviation)
        return np.asarray((now - usual >= least) & ~job.stopped & ~job.lacks_demand & ~job.works_apart & also(job))

    return Rule(
        cause, Tier.PATTERN, summary, signal, LEAST_SLOWDOWN, measures_time=True, when=explains_the_drop, **more
    )


def _straggler(summary: str, signal: str, also: Callable[[Comparison], Mask], rules_out: tuple[Layer, ...]) -> Rule:
    return _uneven(
        "straggler", summary, signal, also, shortest_s=INFERRED_S, rules_out=rules_out, search=Search(signal)
    )


def _steps_together(job: Comparison) -> Mask:
    """Processes that merely share a job do not wait for each other."""
    return (~job.starved | job.has_peers) & ~(job.now.slowdown >= LEAST_SLOWDOWN)


def _has_always_waited_for_one(job: Comparison) -> Mask:
    """The others spin. If they mostly idle, they may just have less to do."""
    spinning = (job.now.busy - job.now.computing) * job.has_peers
    return (job.now.gpus > MOST_LONE_STAGES) & (job.now.idle < np.fmax(WELL_FED, spinning)) & ~job.works_apart


def _waits_for_a_host(job: Comparison) -> Mask:
    pressures = "io_pressure", "cpu_pressure", "memory_pressure"
    signs = [
        (getattr(job.now, name) >= MOST * job.drop) | (job.rise(name) >= PROPORTION * job.drop) for name in pressures
    ]
    signs += [job.is_scraped & (job.rise(f"node_{name}") >= PROPORTION * job.drop) for name in pressures]
    return np.asarray(job.starved & np.any(signs, axis=0))


def _computes_unevenly(job: Comparison) -> Mask:
    return _steps_together(job) & ~_waits_for_a_host(job)


def _pauses(job: Comparison) -> Mask:
    """A glimpse through an exporter's cache shows any GPU idle now and then."""
    return (_steps_together(job) | ~job.is_stale) & ~_waits_for_a_host(job)


def _waits_for_unseen_peer(job: Comparison) -> Mask:
    """It waits in a collective whose traffic has fallen with its work, and nothing here is wrong."""
    is_its_link = np.where(job.uses_rdma, job.fell("rdma_mib"), job.uses_tcp & job.fell("sent_mib"))
    waits = ~job.starved | (job.now.peer_waiters >= PROPORTION * job.drop)
    is_clear = job.drop >= LEAST_UNSEEN
    return (
        ~job.is_whole & is_its_link & waits & is_clear & ~job.stopped & ~job.works_apart & ~job.fed & ~job.fell("clock")
    )


STRAGGLERS = (
    # The slow rank never waits, so it looks the busiest.
    _straggler("waiting for {part}", "gpu_lead", _steps_together, _CLOCKS),
    Rule(
        "straggler",
        Tier.PATTERN,
        "waiting for {part}",
        "gpu_lead",
        level=CLEAR_LEAD,
        cost=lambda signals: signals.activity_gap,
        is_defect=True,
        when=_has_always_waited_for_one,
        rules_out=_CLOCKS,
        search=Search("gpu_lead"),
    ),
    _straggler("waiting for {part}", "node_lead", _computes_unevenly, (*_CLOCKS, "network")),
    # A rank that is slow on its host leaves its GPU idle while the others spin.
    _straggler("waiting for the process on {part}", "gpu_lag", _pauses, HOST),
    _straggler("waiting for the process on {part}", "node_lag", _pauses, HOST),
)

IMBALANCE = (
    _uneven(
        "imbalance",
        "its work is spread unevenly over its GPUs",
        "activity_spread",
        lambda job: _computes_unevenly(job) & ~(job.now.gpu_lead >= np.fmax(CLEAR_LEAD, MOST * job.drop)),
        shortest_s=UNEVEN_S,
        rules_out=(*_CLOCKS, "network"),
    ),
)

UNSEEN = (
    Rule(
        "straggler",
        Tier.PATTERN,
        "waiting for a slow peer that is not measured",
        when=_waits_for_unseen_peer,
        shortest_s=INFERRED_S,
        rules_out=("network", *HOST),
        evidence=("busy", "sent_mib", "rdma_mib", "retransmitted", "own_sending", "transmit_wait", "paused"),
    ),
)
