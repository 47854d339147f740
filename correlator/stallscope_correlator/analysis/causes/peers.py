"""The GPUs wait for each other: for one slow GPU or node, which is a straggler, or for work that is spread unevenly."""

from functools import partial

import numpy as np

from stallscope_correlator.analysis.causes.clocks import LEAST_SLOWDOWN
from stallscope_correlator.analysis.causes.comparison import PROPORTION, Comparison
from stallscope_correlator.analysis.causes.rule import HOST, Layer, Rule, Search, Tier
from stallscope_correlator.analysis.signals.arrays import Mask

LEAST_LEAD, STEADY_LEAD = 0.04, 0.1
"""Equal GPUs of real jobs differ by 2 to 3 % in activity, and the first of a node by up to 10 %."""
MOST_LONE_STAGES = 4
"""Among so few GPUs, the busiest could as well be a pipeline stage with more to do."""
INFERRED_S, UNEVEN_S = 15, 20
"""A few steps can look uneven by chance."""
LEAST_UNSEEN = 0.15
"""A job's own work varies by less than this within a phase."""

_CLOCKS: tuple[Layer, ...] = ("heat and power",)
_straggler = partial(Rule, "straggler", Tier.PATTERN, rise=LEAST_LEAD, measures_time=True, shortest_s=INFERRED_S)
_imbalance = partial(
    Rule, "imbalance", Tier.PATTERN, "its work is spread unevenly over its GPUs", rise=LEAST_LEAD, shortest_s=UNEVEN_S
)


def _steps_together(job: Comparison) -> Mask:
    """Processes that merely share a job do not wait for each other."""
    return ~job.stopped & ~job.lacks_demand & (~job.starved | job.has_peers) & ~(job.now.slowdown >= LEAST_SLOWDOWN)


def _others_spin(job: Comparison) -> Mask:
    """A glimpse through an exporter's cache shows any GPU idle now and then."""
    return (
        _steps_together(job)
        | (~job.stopped & ~job.lacks_demand & (job.rise("idle") > -2 * job.rise("busy") - LEAST_LEAD)) & ~job.is_stale
    )


def _waits_for_unseen_peer(job: Comparison) -> Mask:
    """It waits in a collective whose traffic has fallen with its work, and nothing here is wrong."""
    is_its_link = np.where(job.uses_rdma, job.fell("rdma_mib"), job.uses_tcp & job.fell("sent_mib"))
    waits = ~job.starved | (job.now.peer_waiters >= PROPORTION * job.drop)
    is_clear = job.drop >= LEAST_UNSEEN
    return ~job.is_whole & is_its_link & waits & is_clear & ~job.stopped & ~job.fed & ~job.fell("clock")


STRAGGLERS = (
    # The slow rank never waits, so it looks the busiest.
    _straggler(
        "waiting for {part}",
        "gpu_lead",
        when=_steps_together,
        rules_out=_CLOCKS,
        search=Search("gpu_lead"),
    ),
    _straggler(
        "waiting for {part}",
        "gpu_lead",
        rise=None,
        level=STEADY_LEAD,
        cost=lambda signals: signals.activity_gap,
        is_defect=True,
        when=lambda job: (job.now.gpus > MOST_LONE_STAGES) & (job.now.idle < 0.1) & ~job.lacks_demand,
        rules_out=_CLOCKS,
        search=Search("gpu_lead"),
    ),
    _straggler(
        "waiting for {part}",
        "node_lead",
        when=_steps_together,
        rules_out=(*_CLOCKS, "network"),
        search=Search("node_lead"),
    ),
    # A rank that is slow on its host leaves its GPU idle while the others spin.
    *(
        _straggler("waiting for the process on {part}", lag, when=_others_spin, rules_out=HOST, search=Search(lag))
        for lag in ("gpu_lag", "node_lag")
    ),
)

IMBALANCE = (_imbalance("activity_spread", measures_time=True, when=_steps_together, rules_out=(*_CLOCKS, "network")),)

UNSEEN = (
    Rule(
        "straggler",
        Tier.PATTERN,
        "waiting for a slow peer that is not measured",
        when=_waits_for_unseen_peer,
        shortest_s=INFERRED_S,
        rules_out=("network", *HOST),
        evidence=("busy", "sent_mib", "rdma_mib", "retransmitted", "transmit_wait", "paused"),
    ),
)
