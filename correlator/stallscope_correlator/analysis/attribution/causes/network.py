"""The GPUs wait for a congested, lossy or degraded link."""

import math

from stallscope_correlator.analysis.attribution.causes import FABRIC, Finding, Trail
from stallscope_correlator.analysis.attribution.window import Reading, Window

FEWEST_LOSSES = 10
"""Per second. Fewer lost segments than this cost no time, however little is sent."""


def bad_link(window: Window) -> Finding | None:
    """The counters are the node's, so they count only against a job that depends on the network."""
    if not window.uses_network or window.uses_rdma:
        return None
    signals = window.signals
    evidence = []
    if lossy(signals.retransmits, signals.segments_out, margin=0.003):
        evidence += signals.retransmits.describe("TCP retransmits", "{:,.0f}/s")
        evidence += signals.retransmits.per(signals.segments_out).describe("as a share of segments sent", "{:.2%}")
    elif lossy(signals.out_of_order, signals.segments_in, margin=0.03):
        evidence += signals.out_of_order.describe("TCP segments that arrived after a gap", "{:,.0f}/s")
    # A timeout costs at least a fifth of a second, and on a dead link they come ever more rarely.
    if signals.tcp_timeouts.rise >= (0.5 if window.stopped else max(0.5, 3 * window.loss)):
        evidence += signals.tcp_timeouts.describe("TCP timeouts", "{:,.1f}/s")
    if signals.link_errors.rise >= FEWEST_LOSSES:
        evidence += signals.link_errors.describe("link errors", "{:,.0f}/s")
    if signals.link_load.now >= 0.9:
        evidence += signals.link_load.describe("load on its busiest link", "{:.0%}")
    if signals.link_mbit.ratio <= 0.6 and not window.stopped:
        evidence += signals.link_mbit.describe("rate of its busiest link", "{:,.0f} Mbit/s")
    if not evidence:
        return None
    evidence += signals.sent_mib.describe("sent by the node", "{:,.0f} MiB/s")
    return Finding(
        "network",
        0.75,
        "waiting for the network",
        evidence,
        window.place("network_node"),
        trail=Trail("links", "retransmitting", FABRIC),
    )


def lossy(lost: Reading, segments: Reading, margin: float) -> bool:
    """Some loss is normal on every link. With no normal to go by, only heavy loss counts."""
    share = lost.per(segments)
    return lost.now >= FEWEST_LOSSES and share.now >= (
        12 * margin if math.isnan(share.normal) else 2 * share.normal + margin
    )


RULES = (bad_link,)
