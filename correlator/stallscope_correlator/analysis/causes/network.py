"""The GPUs wait for a congested, lossy or degraded network. Pauses that a node sends blame the node itself."""

from functools import partial

import numpy as np

from stallscope_correlator.analysis.causes.comparison import PROPORTION, STEADY_FLOW_MIB, Comparison
from stallscope_correlator.analysis.causes.hardware import ANY, NARROWER
from stallscope_correlator.analysis.causes.rule import DOUBLED, FABRIC, HALF, Rule, Search, Tier
from stallscope_correlator.analysis.causes.storage import NOTICEABLE
from stallscope_correlator.analysis.signals.arrays import Floats, Mask, measured, otherwise
from stallscope_correlator.analysis.signals.catalogue import Signals
from stallscope_correlator.analysis.signals.declaration import BLOCK_S

FEWEST_LOSSES = 10
"""Each second. Fewer lost packets cost no time, however little is sent."""
RETRANSMITTED, RETRANSMITTED_RISE = 0.004, 0.003
"""Of the segments sent. Healthy Gloo on a shaped link has half of this."""
OUT_OF_ORDER = 0.03
"""One lost segment puts a whole window of others out of order."""
NOTIFIED = 0.001
"""Of the packets. Healthy collectives draw some congestion notices, when their flows meet."""
FEWEST_WAIT_TICKS, WAIT_GROWTH = 10_000, 4
"""The length of a tick is the device's own, so it is compared only with the same port's past."""
FULL_LINK = 0.9
COLLECTIVE_MIB = 100
"""Each second, both ways. A job that exchanges less would gain little from RDMA."""
ONE_WAY = 1.5
"""A collective receives as much as it sends. Storage moves at least this many times as much in one direction."""
TRANSFER_S = 30
"""A job that uses RDMA may still send its weights over TCP for a while."""
TIMEOUT_S = 0.2
"""Linux's shortest retransmission timeout."""
STEADY_FACTOR = 10
"""Without a healthier past, a count must be this many times the least rise."""
QUEUEING_MS = 5
"""Far above any round trip within a data centre."""
ROUGH_RTT_MS = 30
"""Three steps of the round-trip time in a pod that the agent may not enter."""


def _in_collectives(signals: Signals) -> Floats:
    """The GPUs spin, or their processes sleep on a socket. Without activity counters, spinning cannot be seen."""
    spinning = np.where(
        measured(signals.activity),
        signals.busy - signals.computing,
        otherwise(np.fmax(signals.port_load, signals.link_load), 0),
    )
    return spinning + (1 - signals.busy) * (signals.peer_waiters > 0)


_rule = partial(Rule, "network", summary="waiting for the network", cost=_in_collectives)


def _waits_for_peers(job: Comparison) -> Mask:
    """The counters are the node's, so they count only against a job that is seen to wait in a collective."""
    spins = job.now.busy - job.now.computing >= job.now.idle
    return measured(job.drop) & ~job.stopped | spins | (job.now.peer_waiters > 0) | measured(job.normal.busy)


def _over_tcp(job: Comparison) -> Mask:
    """Where the job's own connections are measured, the node's counters add only its neighbours'."""
    return job.uses_tcp & ~measured(job.now.own_segments) & _waits_for_peers(job)


def _slower_port(signals: Signals) -> Floats:
    return 1 - signals.port_mbit / signals.best_port_mbit


def _wait_per_mib(signals: Signals) -> Floats:
    """More traffic waits more, also on a sound fabric."""
    return signals.transmit_wait / np.maximum(signals.rdma_mib, STEADY_FLOW_MIB)


def _beside_idle_rdma(job: Comparison) -> Mask:
    has_idle_ports = (job.now.rdma_mib < STEADY_FLOW_MIB) & (job.now.ports_down < 1)
    is_storage = np.abs(np.log(job.now.sent_mib / job.now.received_mib)) > np.log(ONE_WAY)
    had_rdma = job.normal.rdma_mib >= STEADY_FLOW_MIB
    return np.asarray(job.uses_tcp & has_idle_ports & (job.now.nodes > 1) & ~is_storage & ~had_rdma)


def _waits_for_its_connections(job: Comparison) -> Mask:
    """A server's connections also go to its clients, however slow or far those are."""
    is_too_brief = job.now.own_sending < PROPORTION * job.drop
    return job.may_span_nodes & ~measured(job.now.requests_queued) & ~is_too_brief


def _delayed(signal: str, least_ms: float, searched: str) -> Rule:
    return _rule(
        Tier.JOB,
        signal=signal,
        rise=least_ms,
        growth=DOUBLED,
        level=least_ms,
        cost=lambda signals: otherwise(signals.own_sending, 1),
        when=lambda job: job.uses_tcp & _waits_for_its_connections(job),
        evidence=("own_sending", "own_sent_mib"),
        search=Search(searched, FABRIC),
    )


OWN_CONNECTIONS = (
    _rule(
        Tier.JOB,
        signal="own_retransmitted",
        rise=RETRANSMITTED,
        growth=DOUBLED,
        level=RETRANSMITTED,
        when=lambda job: _waits_for_its_connections(job) & (job.now.own_retransmits >= FEWEST_LOSSES),
        evidence=("own_retransmits", "own_sending", "own_sent_mib"),
        search=Search("own_retransmitted", FABRIC),
    ),
    _delayed("own_queueing_ms", QUEUEING_MS, "own_queueing_ms"),
    # A sound link has no rough round-trip time to compare with, as nothing is found on its way.
    _delayed("own_rough_rtt_ms", ROUGH_RTT_MS, "own_sending"),
)

_rdma = partial(_rule, Tier.NODE, when=lambda job: job.uses_rdma)
# Healthy flows collide now and then, but not in two blocks running.
_congested = partial(_rdma, shortest_s=BLOCK_S + 1)
RDMA = (
    # It outranks the pauses that it causes at its peers.
    Rule(
        "hardware",
        Tier.NODE,
        "{part} cannot drain its network port; suspect its PCIe or memory",
        "pausing",
        rise=NOTICEABLE,
        measures_time=True,
        when=lambda job: job.uses_rdma | job.uses_tcp,
        search=Search("pausing"),
    ),
    # From what points at one link to what spreads through the fabric.
    # A link that is back up by the next reading shows only in the count.
    _rdma(
        signal=lambda signals: np.fmax(signals.ports_down, signals.link_downs),
        rise=ANY,
        evidence=("link_downs", "rdma_mib"),
        search=Search("ports_down", ("leaf",), otherwise=Search("link_downs", ("leaf",))),
    ),
    _rdma(
        signal=lambda signals: 1 / signals.port_mbit,
        rise=0,
        growth=1 / (1 - NARROWER),
        evidence=("port_mbit", "port_load"),
        search=Search("port_mbit", ("leaf",), scale=np.reciprocal),
    ),
    _rdma(
        signal=_slower_port,
        level=NARROWER,
        cost=lambda signals: _slower_port(signals) * signals.port_load,
        is_defect=True,
        evidence=("port_mbit", "port_load"),
        search=Search("port_mbit", ("leaf",), scale=np.reciprocal),
    ),
    _rdma(
        signal="port_errors",
        rise=FEWEST_LOSSES,
        growth=DOUBLED,
        level=STEADY_FACTOR * FEWEST_LOSSES,
        is_defect=True,
        evidence=("rdma_mib",),
        search=Search("port_errors", ("leaf",)),
    ),
    _rdma(
        signal="wire_errors",
        rise=FEWEST_LOSSES,
        growth=DOUBLED,
        level=FEWEST_LOSSES,
        is_defect=True,
        evidence=("rdma_mib",),
        search=Search("wire_errors", ("leaf",)),
    ),
    _congested(
        signal=_wait_per_mib,
        rise=0,
        growth=WAIT_GROWTH,
        when=lambda job: (
            job.uses_rdma & (job.rise("transmit_wait") >= np.fmax(FEWEST_WAIT_TICKS, job.normal.transmit_wait))
        ),
        evidence=("transmit_wait", "rdma_mib"),
        search=Search("transmit_wait", FABRIC),
    ),
    _congested(
        signal="rdma_losses",
        rise=FEWEST_LOSSES,
        growth=DOUBLED,
        evidence=("rdma_mib",),
        search=Search("rdma_losses", FABRIC),
    ),
    _congested(
        signal="notified",
        rise=NOTIFIED,
        growth=WAIT_GROWTH,
        level=STEADY_FACTOR * NOTIFIED,
        evidence=("paused", "rdma_mib"),
        search=Search("slowed_by_notices", FABRIC, otherwise=Search("notified", FABRIC)),
    ),
    _congested(
        signal="paused",
        rise=NOTICEABLE,
        growth=DOUBLED,
        level=NOTICEABLE,
        when=lambda job: (job.uses_rdma | job.uses_tcp) & ~(job.rise("pausing") >= NOTICEABLE),
        evidence=("rdma_mib",),
        search=Search("paused", FABRIC),
    ),
)

_tcp = partial(_rule, Tier.NODE, when=_over_tcp, evidence=("sent_mib",), search=Search("retransmitted", FABRIC))
TCP = (
    _tcp(
        signal="retransmitted",
        rise=RETRANSMITTED_RISE,
        growth=DOUBLED,
        level=RETRANSMITTED,
        when=lambda job: _over_tcp(job) & (job.now.retransmits >= FEWEST_LOSSES),
        evidence=("retransmits", "sent_mib"),
    ),
    _tcp(
        signal="out_of_order",
        rise=OUT_OF_ORDER,
        growth=DOUBLED,
        when=lambda job: _over_tcp(job) & (job.now.out_of_order * job.now.segments_in >= FEWEST_LOSSES),
        search=Search("out_of_order", FABRIC),
    ),
    _tcp(
        signal="tcp_timeouts",
        rise=HALF,
        growth=DOUBLED,
        when=lambda job: _over_tcp(job) & (job.stopped | (job.rise("tcp_timeouts") * TIMEOUT_S >= HALF * job.drop)),
        search=Search("tcp_timeouts", FABRIC),
    ),
    _tcp(signal="link_errors", rise=FEWEST_LOSSES, search=Search("link_errors")),
    _tcp(
        signal=lambda signals: (signals.link_load >= FULL_LINK) * signals.link_load,
        rise=FULL_LINK / 2,
        evidence=("link_load", "sent_mib"),
        search=Search("link_load"),
    ),
    _rule(
        Tier.NODE,
        summary="its collectives go over TCP, while its RDMA ports are idle",
        signal="sent_mib",
        level=COLLECTIVE_MIB,
        when=_beside_idle_rdma,
        shortest_s=TRANSFER_S,
        evidence=("link_load", "rdma_mib"),
    ),
)
