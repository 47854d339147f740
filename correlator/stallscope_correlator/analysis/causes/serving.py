"""An inference server is slowed. Less demand is no stall, and too much of it is the risk `server_overloaded`."""

from dataclasses import replace

import numpy as np

from stallscope_correlator.analysis.causes.comparison import Comparison
from stallscope_correlator.analysis.causes.rule import Rule, Tier
from stallscope_correlator.analysis.causes.unknown import LOOKED_AT, UNEXPLAINED_S
from stallscope_correlator.analysis.signals.arrays import Floats, Mask, measured, otherwise
from stallscope_correlator.analysis.signals.catalogue import Signals

SLOWER = 1.2
"""At no more load, a server's latencies vary by less than this factor."""
FULL_CACHE = 0.95


def service_ms(signals: Signals) -> Floats:
    """Time in the queue is no part of it. Triton has no tokens."""
    return otherwise(signals.token_gap_ms, signals.compute_ms)


def unless_demand_fell(rule: Rule) -> Rule:
    """A server that answers all it is asked, as fast as ever, does less only because it is asked less."""
    if rule.is_stop:
        return rule

    def holds(job: Comparison) -> Mask:
        is_slower = (service_ms(job.now) >= SLOWER * service_ms(job.normal)) | (
            job.now.first_token_ms >= SLOWER * job.normal.first_token_ms
        )
        keeps_up = measured(job.now.requests_queued) & job.lacks_demand & ~is_slower
        return ~keeps_up & (rule.when(job) if rule.when else True)

    return replace(rule, when=holds)


def _falls_behind(job: Comparison) -> Mask:
    """Longer requests also take longer for each token, but then fewer of them fill the cache."""
    has_longer_requests = (job.now.kv_cache >= FULL_CACHE) & (job.now.requests_running < job.normal.requests_running)
    return np.asarray((job.now.requests_queued >= 1) & ~job.stopped & ~has_longer_requests)


RULES = (
    Rule(
        "unknown",
        Tier.NONE,
        "no cause was measured",
        service_ms,
        rise=0,
        growth=SLOWER,
        when=_falls_behind,
        shortest_s=UNEXPLAINED_S,
        evidence=LOOKED_AT,
    ),
)
