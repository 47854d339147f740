"""The GPUs wait for an RDMA fabric, or for flow control. Pauses received blame the network; pauses sent, the host."""

from stallscope_correlator.analysis.attribution.causes import FABRIC, Finding, Trail, network
from stallscope_correlator.analysis.attribution.window import Reading, Window

SUMMARY = "waiting for the network"
FEWEST_WAIT_TICKS = 10_000
LEAST_PAUSED = 0.02


def bad_rdma_link(window: Window) -> Finding | None:
    if not window.uses_rdma:
        return None
    signals, port = window.signals, window.place("rdma_port")
    # From what points at one link to what spreads through the fabric. The first sign is the one to follow.
    signs: list[tuple[Trail, list[str]]] = []
    if signals.rdma_mbit.ratio < 0.97:
        rate = signals.rdma_mbit.describe("mean rate of the node's RDMA ports", "{:,.0f} Mbit/s")
        signs.append((Trail("ports", "slow", ("leaf",)), rate))
    if signals.rdma_link_errors.rise >= 1:
        errors = signals.rdma_link_errors.describe(f"link errors, most at {port}", "{:,.0f}/s")
        signs.append((Trail("ports", "erring", ("leaf",)), errors))
    # The length of a tick is the device's own, so it is compared only with the same port's past.
    waits = signals.transmit_wait
    if window.has_past and waits.rise >= FEWEST_WAIT_TICKS and not _growth(window, waits) < 5:
        held = waits.describe(f"ticks in which the fabric held back {port}", "{:,.0f}/s")
        signs.append((Trail("ports", "held_back", FABRIC, waits.usual), held))
    if signals.paused_by_peer.rise >= LEAST_PAUSED:
        signs.append(_pauses(window))
    if network.lossy(signals.rdma_losses, signals.rdma_packets, margin=0.00001):
        losses = signals.rdma_losses.describe(f"lost packets, most at {port}", "{:,.0f}/s")
        signs.append((Trail("ports", "lossy", FABRIC), losses))
    if network.lossy(signals.congestion_notices, signals.rdma_packets, margin=0.001):
        notices = signals.congestion_notices.describe(f"congestion notices, most at {port}", "{:,.0f}/s")
        signs.append((Trail("ports", "notified", FABRIC), notices))
    # A few pauses alone are no cause; `paused_by_the_network` asks for more.
    if all(trail.gauge == "paused" for trail, _ in signs):
        return None
    evidence = [line for _, lines in signs for line in lines] + _traffic(window)
    return Finding("network", 0.765, SUMMARY, evidence, port, trail=signs[0][0])


def _growth(window: Window, waiting: Reading) -> float:
    """More traffic waits more, also on a sound fabric."""
    return waiting.ratio / max(1, window.traffic.ratio)


def is_strained(window: Window) -> bool:
    """Too little to be the cause, and too much to rule the fabric out."""
    signals = window.signals
    waits_more = signals.transmit_wait.rise >= FEWEST_WAIT_TICKS and _growth(window, signals.transmit_wait) >= 2.5
    return waits_more or signals.paused_by_peer.rise >= LEAST_PAUSED


def paused_by_the_network(window: Window) -> Finding | None:
    paused = window.signals.paused_by_peer
    if not (window.uses_network and window.explains(paused)):
        return None
    trail, evidence = _pauses(window)
    return Finding("network", 0.76, SUMMARY, evidence + _traffic(window), window.place("paused_node"), trail=trail)


def _pauses(window: Window) -> tuple[Trail, list[str]]:
    paused = window.signals.paused_by_peer
    return Trail("ports", "paused", FABRIC, paused.usual), paused.describe("time paused by the switch", "{:.0%}")


def pausing_the_network(window: Window) -> Finding | None:
    """It outranks the pauses that it causes at its peers."""
    pausing, host = window.signals.paused_peer, window.place("pausing_node")
    if not (window.uses_network and window.explains(pausing)):
        return None
    evidence = pausing.describe(f"time in which {host} paused the switch", "{:.0%}") + _traffic(window)
    summary = f"{host} cannot drain its network port; suspect its PCIe or memory"
    return Finding("hardware", 0.77, summary, evidence, host, doubt=0.15)


def clean_link(window: Window) -> list[str]:
    """What was measured of congestion. Had it been high, `network` would outrank this cause."""
    signals = window.signals
    if not window.uses_rdma:
        return signals.retransmits.describe("the link is clean; TCP retransmits", "{:,.0f}/s")
    return (
        signals.paused_by_peer.describe("the link is clean; time paused", "{:.0%}")
        or signals.transmit_wait.describe("the link is clean; ticks held back", "{:,.0f}/s")
        or signals.congestion_notices.describe("the link is clean; congestion notices", "{:,.0f}/s")
        or signals.rdma_losses.describe("the link is clean; lost packets", "{:,.0f}/s")
    )


def _traffic(window: Window) -> list[str]:
    return window.traffic.describe("sent by the node", "{:,.0f} MiB/s")


def slow_all_along(window: Window) -> Finding | None:
    signals = window.signals
    # A job with long steps sends in few of its seconds.
    if not (lag := window.while_measured("port_lag")).now >= 0.25:
        return None
    evidence = lag.describe("link rate missing, against its peers", "{:.0%}")
    evidence += signals.port_load.describe("load on that link", "{:.0%}")
    trail, loss = Trail("ports", "slow", ("leaf",)), window.slow_link_costs(lag, signals.port_load)
    return Finding("network", 0.765, SUMMARY, evidence, window.place("rdma_port"), trail=trail, loss=loss)


RULES = bad_rdma_link, paused_by_the_network, pausing_the_network
STANDING = (slow_all_along,)
