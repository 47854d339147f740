"""The job does less work than normal, and no rule explains it. The evidence lists what was checked."""

import numpy as np

from stallscope_correlator.analysis.causes.comparison import PROPORTION, STEADY_FLOW_MIB, WELL_FED, Comparison
from stallscope_correlator.analysis.causes.peers import LEAST_UNSEEN
from stallscope_correlator.analysis.causes.rule import DOUBLED, Rule, Tier
from stallscope_correlator.analysis.signals.arrays import Mask, measured

STEADY_S, STEADY_NOISE = 30, 0.05
"""A past that is shorter or more varied does not say what the job would be doing now."""
UNEXPLAINED_S = 25
LOOKED_AT = "busy", "clock", "cpu_pressure", "io_pressure", "disk_queue", "retransmitted"


def _is_unexplained(job: Comparison) -> Mask:
    is_steady = (job.past_s >= STEADY_S) & (job.noise <= STEADY_NOISE)
    # Other work takes in another amount of data, or exchanges far more.
    expected_mib = job.normal.read_mib * (1 - job.drop)
    reads_differ = (job.now.read_mib > job.normal.read_mib * (1 + LEAST_UNSEEN) + STEADY_FLOW_MIB) | (
        job.now.read_mib < expected_mib / 2 - STEADY_FLOW_MIB
    )
    sends_more = job.now.rdma_mib > DOUBLED * job.normal.rdma_mib + STEADY_FLOW_MIB
    does_host_work = (job.normal.idle > WELL_FED) | (job.rise("main_thread") >= PROPORTION * job.drop)
    is_uneven = np.fmax(job.now.gpu_lag, job.now.node_lag) >= PROPORTION * job.drop
    # Its count follows the mix of its requests. `serving.py` judges it by its latency.
    is_timed_server = measured(job.now.token_gap_ms) | measured(job.now.compute_ms)
    # Data that flows as ever shows that steps are as fast, unless the job's own count or its ranks deny it.
    ranks_differ = is_uneven | (job.rise("activity_spread") >= PROPORTION * job.drop)
    keeps_pace = job.fed & ~measured(job.now.throughput) & ~ranks_differ
    return (
        is_steady
        & job.has_counters
        & (job.drop >= LEAST_UNSEEN)
        & ~job.stopped
        & ~job.lacks_demand
        & ~is_timed_server
        & ~job.works_apart
        & ~(reads_differ | sends_more)
        & ~(does_host_work & job.starved & ~is_uneven)
        & ~keeps_pace
    )


RULES = (
    Rule(
        "unknown",
        Tier.NONE,
        "slow for no reason that was measured",
        when=_is_unexplained,
        may_be_habit=True,
        shortest_s=UNEXPLAINED_S,
        evidence=LOOKED_AT,
    ),
)
