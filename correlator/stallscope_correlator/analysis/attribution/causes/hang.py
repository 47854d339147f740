"""The job looks busy and makes no progress."""

from stallscope_correlator.analysis.attribution.causes import HOST, INFERRED_S, NETWORK, Finding, cpu
from stallscope_correlator.analysis.attribution.window import Window

SUMMARY = "hung: busy, but making no progress"
MOST_GPUS_IN_A_NODE = 8


def spinning_on_gpu(window: Window) -> Finding | None:
    signals = window.signals
    # A waiting kernel keeps some SMs active, so without tensor work the loss falls short of total. Traffic does not.
    silent = any(flow.ratio < 0.01 for flow in (window.traffic, signals.nvlink_mib) if flow.normal >= 1)
    if not (window.stopped or (silent and window.loss >= 0.7)) or not signals.busy.now >= 0.5:
        return None
    evidence = signals.busy.describe("utilisation", "{:.0%}") + _traffic(window)
    if odd := _odd_one_out(window):
        return Finding(
            "hang", 0.73, f"hung: {odd} is idle, and the others wait for it", evidence, odd, INFERRED_S, rules_out=HOST
        )
    look_alikes = HOST if signals.idle_gpus.rise >= 0.5 else NETWORK
    return Finding("hang", 0.73, SUMMARY, evidence, shortest_s=INFERRED_S, rules_out=look_alikes)


def _odd_one_out(window: Window) -> str | None:
    """The rank that never entered the collective has no kernel to spin in."""
    idle = window.signals.idle_gpus.rise
    if not 0.5 <= idle <= MOST_GPUS_IN_A_NODE + 0.5:
        return None
    return window.place("idlest_gpu" if idle < 1.5 else "idlest_node", at_least=0.6)


def waiting_on_cpu(window: Window) -> Finding | None:
    """Collectives such as Gloo's and MPI's wait on the host, asleep or polling, and leave the GPU idle."""
    signals = window.signals
    if not (window.stopped and window.has_peers):
        return None
    if signals.peer_waiters.now >= 0.7:
        evidence = signals.peer_waiters.describe("its GPU processes asleep on a lock or socket", "{:.1f}")
        summary = "hung: waiting for a peer"
        return Finding(
            "hang", 0.71, summary, evidence + _traffic(window), None, INFERRED_S, 0.1, rules_out=HOST + NETWORK
        )
    if signals.main_thread.now >= cpu.FLAT_OUT and signals.read_call_mib.now < 0.1 and signals.write_call_mib.now < 0.1:
        evidence = signals.main_thread.describe("its main thread's use of one CPU, with no I/O", "{:.0%}")
        return Finding("hang", 0.46, SUMMARY, evidence + _traffic(window), shortest_s=INFERRED_S)
    return None


def requests_wait(window: Window) -> Finding | None:
    signals = window.signals
    if not (window.stopped and (signals.requests_queued.now >= 1 or signals.requests_running.now >= 1)):
        return None
    evidence = signals.requests_queued.describe("requests queued", "{:,.0f}")
    evidence += signals.requests_running.describe("requests being served", "{:,.0f}")
    return Finding("hang", 0.735, "hung: requests wait, and none is answered", evidence, shortest_s=INFERRED_S)


def _traffic(window: Window) -> list[str]:
    return window.traffic.describe("sent by the node", "{:,.0f} MiB/s") if window.uses_network else []


RULES = spinning_on_gpu, waiting_on_cpu, requests_wait
