"""The GPUs wait for CPUs that others hold, or for the job's own preprocessing."""

from stallscope_correlator.analysis.attribution.causes import HOST, INFERRED_S, Finding, Trail
from stallscope_correlator.analysis.attribution.window import Window

FLAT_OUT = 0.85
"""The share of one CPU from which a process can go no faster."""


def contention(window: Window) -> Finding | None:
    signals = window.signals
    throttled = window.explains(signals.cpu_throttled)
    if not (throttled or window.explains(signals.cpu_pressure) or window.explains(signals.runqueue)):
        return None
    if window.fed or not (window.starved or window.has_past):
        return None
    evidence = [
        *(signals.cpu_throttled.describe("time held back by its CPU quota", "{:.0%}") if throttled else []),
        *signals.cpu_pressure.describe("the job's CPU pressure", "{:.0%}"),
        *signals.runqueue.describe("time that a process was ready and had no CPU", "{:.0%}"),
        *signals.cores.describe("CPUs that it got", "{:.1f}"),
    ]
    summary = "held back by its CPU quota" if throttled else "waiting for CPUs"
    # Ranks that spin in a collective raise their own CPU pressure, so it counts for less while the GPUs are busy.
    return Finding(
        "cpu",
        0.86 if window.starved else 0.6,
        summary,
        evidence,
        window.place("cpu_node"),
        trail=Trail("hosts", "short_of_cpu", normal=signals.cpu_pressure.usual),
    )


def loaders_flat_out(window: Window) -> Finding | None:
    signals = window.signals
    loaders, flat_out = signals.helper_cores, signals.busiest_helper.now >= FLAT_OUT
    if not window.has_past:
        # Many jobs that their owners call healthy have busy loaders and a GPU that waits a little.
        to_blame = flat_out and window.loss >= 0.45 and not window.is_stale
    elif window.stopped:
        to_blame = flat_out and not loaders.ratio < 0.95
    else:
        # Loaders that wait for anything else use less CPU than before, in step with the work.
        to_blame = (flat_out and not window.fell(loaders)) or (loaders.now >= 0.5 and loaders.ratio >= 1.5)
    if not to_blame or not window.starved or window.fed:
        return None
    evidence = [
        *signals.busiest_helper.describe("its busiest loader's use of one CPU", "{:.0%}"),
        *signals.helper_cores.describe("CPUs used by its loaders", "{:.1f}"),
        *signals.read_call_mib.describe("its reads", "{:,.0f} MiB/s"),
    ]
    trail = Trail("hosts", "loader_cores", normal=loaders.usual) if signals.nodes.now > 1 else None
    return Finding("cpu", 0.78, "waiting for its own preprocessing", evidence, shortest_s=INFERRED_S, trail=trail)


def main_thread_flat_out(window: Window) -> Finding | None:
    """Many healthy jobs are bound by their main thread, so this needs a past in which the GPUs did better."""
    signals = window.signals
    if not (window.has_past and window.starved and signals.main_thread.now >= FLAT_OUT):
        return None
    if window.fed or window.is_stale:
        return None
    evidence = signals.main_thread.describe("its main thread's use of one CPU", "{:.0%}")
    return Finding("cpu", 0.44, "waiting for work on its main thread", evidence, shortest_s=INFERRED_S, rules_out=HOST)


def across_sockets(window: Window) -> Finding | None:
    """GPUs on the far socket are fed more slowly, and the rest spin for them."""
    signals, node = window.signals, window.place("idlest_node", at_least=0.8)
    if not (node and signals.numa_split.now > 0.5 and signals.usual_busy.now >= 0.8):
        return None
    evidence = signals.busy_gap.describe("time in which its GPUs there idle and the others spin", "{:.0%}")
    summary = f"its GPUs on {node} are on different NUMA nodes, though they would fit in one"
    return Finding("cpu", 0.65, summary, evidence, node, loss=signals.busy_gap.now, rules_out=HOST)


RULES = contention, loaders_flat_out, main_thread_flat_out
STANDING = (across_sockets,)
