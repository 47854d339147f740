"""The GPUs are held and unused."""

from stallscope_correlator.analysis.attribution.causes import INFERRED_S, Finding, cpu
from stallscope_correlator.analysis.attribution.window import Window


def held_and_unused(window: Window) -> Finding | None:
    """A stopped job is idle only if enough is seen to tell that it waits for nothing."""
    signals = window.signals
    if not (window.stopped and signals.busy.now < 0.1):
        return None
    sees_waits = signals.storage_waiters.measured
    if not (sees_waits or signals.io_pressure.measured or signals.blocked.measured):
        return None
    if window.has_past and (signals.main_thread.now >= cpu.FLAT_OUT or (window.has_peers and not sees_waits)):
        return None
    if not signals.processes.measured and not signals.cores.now < 0.5:
        return None
    evidence = signals.busy.describe("utilisation", "{:.0%}") + signals.cores.describe("CPUs in use", "{:.1f}")
    return Finding(
        "idle", 0.7, "holding its GPUs without using them", evidence, None, INFERRED_S, 0 if sees_waits else 0.2
    )


def no_process(window: Window) -> Finding | None:
    if window.signals.in_use.now < 0.2 and window.stopped:
        return Finding("idle", 0.738, "has no process on its GPUs", [], shortest_s=INFERRED_S, doubt=-0.2)
    return None


def no_users(window: Window) -> Finding | None:
    """A service or a notebook needs no other reason to be idle."""
    if window.signals.on_demand.now > 0.5 and window.stopped and window.signals.busy.now < 0.1:
        return Finding("idle", 0.65, "is given nothing to do", [], shortest_s=INFERRED_S)
    return None


RULES = held_and_unused, no_process, no_users
