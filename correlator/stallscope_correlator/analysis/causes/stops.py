"""The job makes no progress: it is hung if it looks busy or waits for a peer, and idle if it waits for nothing."""

from functools import partial

import numpy as np

from stallscope_correlator.analysis.causes.clocks import LEAST_SLOWDOWN
from stallscope_correlator.analysis.causes.comparison import FULL_CPU, Comparison
from stallscope_correlator.analysis.causes.network import COLLECTIVE_MIB
from stallscope_correlator.analysis.causes.rule import HALF, HOST, TIME_GROWTH, Rule, Search, Tier
from stallscope_correlator.analysis.causes.storage import NOTICEABLE
from stallscope_correlator.analysis.signals.arrays import Mask, measured, otherwise

STOP_S = 10
"""Shorter pauses are common in healthy jobs."""
ONE_RANK_S = 25
"""One rank often logs, evaluates or saves for a while, and the others wait for it."""
UNSEEN_STOP_S = 120
"""With the host not measured, a shorter stop cannot be told from the job's own checkpoint or evaluation."""
SOME_SPIN = 0.4
"""This mean utilisation shows that some GPUs of a stopped job spin, even if only one of two does."""
AT_WORK = 0.3
"""A GPU that computes for more of its time does not only wait, however many SMs a collective takes."""

_rule = partial(Rule, is_stop=True, shortest_s=STOP_S)
_hang = partial(_rule, "hang", Tier.PATTERN)
_idle = partial(_rule, "idle", Tier.PATTERN, may_be_habit=True)
_TRAFFIC = "sent_mib", "rdma_mib"


def _spins(job: Comparison) -> Mask:
    """By power alone, a job that has never drawn more may just have tiny kernels."""
    is_seen = measured(job.now.activity) | measured(job.normal.busy)
    return job.stopped & (job.now.busy >= SOME_SPIN) & is_seen & ~(job.now.slowdown >= LEAST_SLOWDOWN)


def _rests(job: Comparison) -> Mask:
    return job.stopped & ~(job.now.busy >= SOME_SPIN)


def _waits_for_nothing(job: Comparison) -> Mask:
    """Without wait channels, a job that waits for a peer looks the same."""
    is_quiet = np.where(measured(job.now.main_thread), job.now.main_thread < FULL_CPU / 2, job.now.cores < FULL_CPU / 2)
    is_quiet &= ~(job.rise("run_queue") >= NOTICEABLE)
    return _rests(job) & is_quiet & (measured(job.now.peer_waiters) | ~job.has_peers) & ~job.lacks_demand


def _has_lost_a_rank(job: Comparison) -> Mask:
    """A GPU that is no longer measured may still have its process."""
    now, normal = (each.gpus_in_use / otherwise(each.coverage, 1) for each in (job.now, job.normal))
    return job.stopped & (now > 0) & (now - normal <= -HALF) & (_spins(job) | (job.now.peer_waiters > HALF))


def _is_exchanging(job: Comparison) -> Mask:
    """In a long collective nothing is computed either, but more data moves than in the rest of the step."""
    now, normal = (np.where(job.uses_rdma, each.exchanged_mib, each.sent_mib) for each in (job.now, job.normal))
    return job.may_span_nodes & (now >= np.maximum(COLLECTIVE_MIB, TIME_GROWTH * normal))


HANGS = (
    _hang(
        "hung: the rank on {part} has exited, and the others wait for it",
        when=_has_lost_a_rank,
        evidence=("gpus_in_use", "busy"),
        search=Search("gpus_in_use"),
    ),
    _hang(
        "hung: a rank on {part} has been stopped",
        when=lambda job: job.stopped & (job.now.stopped_ranks > 0) & job.has_peers,
        evidence=("stopped_ranks",),
        search=Search("stopped_ranks"),
    ),
    _hang(
        "hung: requests wait, and none is answered",
        when=lambda job: job.stopped & (np.fmax(job.now.requests_queued, job.now.requests_running) >= 1),
        evidence=("requests_queued", "requests_running"),
    ),
    _rule(
        "straggler",
        Tier.PATTERN,
        "{part} works alone, and the others wait for it",
        when=lambda job: _spins(job) & (job.now.gpu_lead > HALF) & (job.now.most_computing > AT_WORK),
        shortest_s=ONE_RANK_S,
        may_be_habit=True,
        search=Search("gpu_lead"),
    ),
    # The rank that never entered the collective has no kernel to spin in.
    *(
        _hang(
            "hung: {part} is idle, and the others wait for it",
            when=lambda job, lag=lag: _spins(job) & (getattr(job.now, lag) > HALF),
            shortest_s=ONE_RANK_S,
            may_be_habit=True,
            rules_out=HOST,
            evidence=("busy", *_TRAFFIC),
            search=Search(lag),
        )
        for lag in ("gpu_lag", "node_lag")
    ),
    _hang(
        "hung: busy, but making no progress",
        when=lambda job: _spins(job) & (job.now.idle < HALF) & ~_is_exchanging(job),
        may_be_habit=True,
        rules_out=("network",),
        evidence=("busy", "power", *_TRAFFIC),
    ),
    _hang(
        "hung: some GPUs are idle, and the others wait for them",
        when=lambda job: _spins(job) & ~_is_exchanging(job),
        shortest_s=ONE_RANK_S,
        may_be_habit=True,
        rules_out=HOST,
        evidence=("busy", *_TRAFFIC),
    ),
    # Collectives such as Gloo's and MPI's wait on the host, and leave the GPU idle.
    _hang(
        "hung: waiting for a peer",
        when=lambda job: job.stopped & job.has_peers & (job.now.peer_waiters > HALF) & ~job.lacks_demand,
        may_be_habit=True,
        rules_out=(*HOST, "network"),
        evidence=("peer_waiters", *_TRAFFIC),
    ),
)

IDLE = (
    _idle("has no process on its GPUs", when=lambda job: job.stopped & (job.now.gpus_in_use == 0), may_be_habit=False),
    _idle("holding its GPUs without using them", when=_waits_for_nothing, rules_out=HOST, evidence=("busy", "cores")),
    _idle("is given nothing to do", when=lambda job: _rests(job) & job.lacks_demand, shortest_s=UNSEEN_STOP_S),
    _idle(
        "holding its GPUs without using them",
        when=_rests,
        shortest_s=UNSEEN_STOP_S,
        rules_out=HOST,
        evidence=("busy", "cores", "main_thread"),
    ),
)
