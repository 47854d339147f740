"""The GPUs wait for a host, or a cgroup, that is short of memory."""

from stallscope_correlator.analysis.attribution.causes import Finding, Trail
from stallscope_correlator.analysis.attribution.window import Window


def short_of_memory(window: Window) -> Finding | None:
    """It outranks storage, because thrashing is itself a wait for I/O."""
    signals = window.signals
    under_pressure = window.explains(signals.memory_pressure)
    # Slow storage also raises memory pressure a little, whenever an evicted page is read again.
    under_pressure &= not signals.memory_pressure.rise < signals.io_pressure.rise / 2
    reclaiming = signals.memory_waiters.rise >= max(0.35, 0.5 * window.loss)
    swapping = signals.swap_in_pages.rise >= 1000 and signals.major_faults.rise >= 100
    if not (under_pressure or reclaiming or swapping) or not window.starved:
        return None
    evidence = [
        *signals.memory_pressure.describe("the job's memory pressure", "{:.0%}"),
        *signals.major_faults.describe("its major page faults", "{:,.0f}/s"),
        *(signals.memory_waiters.describe("its processes asleep in reclaim or swap", "{:.1f}") if reclaiming else []),
        *(signals.swap_in_pages.describe("pages swapped in on the node", "{:,.0f}/s") if swapping else []),
    ]
    host, trail = window.place("memory_node"), Trail("hosts", "short_of_memory")
    return Finding(
        "memory", 0.9, "short of host memory", evidence, host, trail=trail, doubt=0 if under_pressure else 0.15
    )


def lost_a_process(window: Window) -> Finding | None:
    if window.stopped and window.signals.oom_killed.now > 0.3:
        evidence = ["the kernel killed one of its processes for want of memory"]
        return Finding("memory", 0.94, "stopped after running out of memory", evidence, window.place("memory_node"))
    return None


RULES = short_of_memory, lost_a_process
