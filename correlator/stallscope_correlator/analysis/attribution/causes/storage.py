"""The GPUs wait for reads or metadata."""

import math

from stallscope_correlator.analysis.attribution.causes import CPUS, Finding, Trail
from stallscope_correlator.analysis.attribution.window import Reading, Window

QUEUEING = 0.2
LEAST_BURST_MIB = 8


def waiting_score(window: Window) -> float:
    """How sure it is that the job's own tasks wait for storage. A busy disk alone may be a neighbour's doing."""
    signals = window.signals
    # Without leave to see where a process sleeps, uninterruptible sleep is the best sign there is.
    waiters = signals.storage_waiters if signals.storage_waiters.measured else signals.blocked
    if window.has_past:
        # Each reading is a glimpse of the tasks, so the count of those that usually wait varies by its root.
        tasks_wait = waiters.rise >= max(0.35, 0.5 * window.loss, 2 * math.sqrt(waiters.usual))
    else:
        tasks_wait = waiters.now >= max(0.5, 0.3 * (signals.processes.now - 1))
    if window.explains(signals.io_pressure):
        return 0.88 if tasks_wait else 0.84
    # A server's work comes in bursts, so a few glimpses of a task that reads prove nothing.
    if tasks_wait and (window.stopped or _mount_is_slow(window) or not signals.on_demand.now > 0.5):
        return 0.8 if signals.storage_waiters.measured else 0.72
    # A server's reads fall with its demand, whatever a neighbour does to the mount.
    its_own = signals.mounts_are_own.now > 0.5 and not signals.on_demand.now > 0.5
    return 0.72 if its_own and _mount_is_slow(window) else 0


def _mount_is_slow(window: Window) -> bool:
    signals = window.signals
    return signals.mount_waiting.rise >= 0.5 * window.loss and _latency_ms(window).ratio >= 3


def _latency_ms(window: Window) -> Reading:
    seconds = window.signals.mount_waiting.per(window.signals.mount_operations)
    return Reading(seconds.now * 1000, seconds.normal * 1000)


def _mount(window: Window) -> str:
    target = window.place("mount_target", at_least=0.8)
    return f"{window.place('mount')}" + (f" (worst: {target})" if target else "")


def waiting_evidence(window: Window) -> list[str]:
    signals, channel, disk = window.signals, window.place("wait_channel"), window.place("disk")
    return [
        *signals.io_pressure.describe("the job's I/O pressure", "{:.0%}"),
        *(
            signals.storage_waiters.describe(f"its processes asleep in {channel or 'storage'}", "{:.1f}")
            or signals.blocked.describe("its processes in uninterruptible sleep", "{:.1f}")
        ),
        *(signals.disk_queue.describe(f"queue of {disk}", "{:.1f}") if signals.disk_queue.rise >= QUEUEING else []),
        *(_latency_ms(window).describe(f"latency of {_mount(window)}", "{:,.1f} ms") if _mount_is_slow(window) else []),
    ]


def ranks_flush(window: Window) -> Reading | None:
    """The node's writes, if they are what the job waits for. Slow reads would hold up its loaders too."""
    signals = window.signals
    ranks = window.gpus / signals.nodes.now
    if signals.storage_waiters.now <= ranks < signals.processes.now / 2:
        # The seconds around a short checkpoint can read more than it writes, but its loaders rest while it lasts.
        is_saving = signals.storage_waiters.rise <= -0.5 or window.ongoing == "checkpoint"
        least_mib = max(LEAST_BURST_MIB, 0 if is_saving else signals.read_call_mib.now / 2)
        for writes in (signals.mount_written_mib, signals.disk_written_mib):
            if writes.rise >= least_mib and not writes.ratio < 3:
                return writes
    return None


def slow_reads(window: Window) -> Finding | None:
    score = waiting_score(window)
    if not score or not window.starved or window.fed or ranks_flush(window):
        return None
    evidence = waiting_evidence(window) + window.signals.read_call_mib.describe("its reads", "{:,.0f} MiB/s")
    if window.stopped and not (window.signals.write_call_mib.measured or window.signals.disk_queue.rise >= QUEUEING):
        summary = "stopped for I/O, which may be reads or its own checkpoint"
        return Finding("unknown", score, summary, evidence, doubt=0.5)
    trail = (
        Trail("mounts", "slowness", normal=math.sqrt(_latency_ms(window).usual))
        if _mount_is_slow(window)
        else Trail("hosts", "waiting_for_io")
    )
    # A mount can be slow at no cost. Unless the job's tasks are in sight, it may as well be short of CPUs.
    node = window.place("storage_node")
    return Finding("storage", score, "waiting for storage", evidence, node, trail=trail, rules_out=CPUS)


def hung_mount(window: Window) -> Finding | None:
    """Nothing completes on a dead server, so its counters and the job both look idle."""
    signals = window.signals
    if not (signals.mount_hung.now >= 0.3 and window.starved) or window.fed:
        return None
    is_own = signals.mounts_are_own.now > 0.5
    if not (is_own or waiting_score(window) or (window.stopped and not signals.storage_waiters.measured)):
        return None
    evidence = [f"{_mount(window)} does not answer", *waiting_evidence(window)]
    summary = f"waiting for {window.place('mount')}, which is hung"
    return Finding(
        "storage",
        0.92,
        summary,
        evidence,
        window.place("storage_node"),
        doubt=0 if is_own else 0.3,
        trail=Trail("mounts", "latency_ms"),
    )


RULES = slow_reads, hung_mount
