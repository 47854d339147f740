"""The GPUs wait while the job writes its state."""

from stallscope_correlator.analysis.attribution.causes import BRIEF_S, WITNESSED_S, Finding, Trail, storage
from stallscope_correlator.analysis.attribution.window import STEADY_FLOW_MIB, Reading, Window

SLOW = 0.5
SUMMARY = "writing a checkpoint"


def burst_of_writes(window: Window) -> Finding | None:
    signals = window.signals
    writes = next((each for each in (signals.written_mib, _file_write_calls(window)) if _is_burst(window, each)), None)
    is_known = window.ongoing == "checkpoint"
    if not writes or not (window.has_past or window.stopped or is_known):
        return None
    # The loaders fill their queues as it begins and ends, which can outweigh a short one's writes.
    if writes.now < signals.read_call_mib.now / (4 if window.stopped else 1) and not (is_known or window.is_stale):
        return None
    # A job that also works, with its GPUs never idle, is saving in the background and is slow for another reason.
    if not (window.starved or window.stopped):
        return None
    if window.checkpoint_mib.ratio <= SLOW and window.stopped:
        evidence = window.checkpoint_mib.describe("the job's writes, against its other checkpoints", "{:,.0f} MiB/s")
        trail = Trail("mounts", "write_latency_ms")
        return Finding("checkpoint", 0.91, f"{SUMMARY}, slowly", evidence + _flush_evidence(window), trail=trail)
    evidence = writes.describe("the job's writes", "{:,.0f} MiB/s")
    shortest_s = BRIEF_S if window.stopped else WITNESSED_S
    return Finding("checkpoint", 0.91, SUMMARY, evidence + _flush_evidence(window), shortest_s=shortest_s)


def flush_after_writes(window: Window) -> Finding | None:
    """Writes land in the page cache at once. The long part is the `fsync`, in which the job writes nothing."""
    reads_on = window.signals.read_call_mib.now >= STEADY_FLOW_MIB
    if window.ongoing == "checkpoint" and window.stopped and storage.waiting_score(window) and not reads_on:
        return Finding("checkpoint", 0.9, SUMMARY, _flush_evidence(window))
    return None


def disks_take_writes(window: Window) -> Finding | None:
    """With the job's own writes out of sight: it has stopped and waits for I/O, and the node's I/O is all writes."""
    signals = window.signals
    writes = signals.disk_written_mib
    if signals.write_call_mib.measured or not (
        window.stopped and storage.waiting_score(window) and _is_burst(window, writes)
    ):
        return None
    if signals.disk_read_mib.now > writes.now / 10:
        return None
    evidence = writes.describe("writes to the node's disks", "{:,.0f} MiB/s")
    return Finding("checkpoint", 0.89, SUMMARY, evidence + _flush_evidence(window), doubt=0.3)


def only_ranks_wait(window: Window) -> Finding | None:
    """The second of the writes themselves may be missing."""
    if window.loss >= 0.7 and storage.waiting_score(window) and (writes := storage.ranks_flush(window)):
        evidence = writes.describe("writes from its node", "{:,.0f} MiB/s") + _flush_evidence(window)
        return Finding("checkpoint", 0.89, SUMMARY, evidence, doubt=0.3)
    return None


def _file_write_calls(window: Window) -> Reading:
    """FUSE shows only in write calls, but so do sockets. What left the node is no file, unless the job has stopped
    and writes far more than its collectives ever did: then it is a FUSE daemon passing the file on.
    """
    signals = window.signals
    calls = signals.write_call_mib
    if window.stopped and calls.now >= 3 * calls.normal:
        return calls
    flows = zip(calls, signals.sent_mib, signals.loopback_mib, strict=True)
    return Reading(*(max(written - sent - looped, 0) for written, sent, looped in flows))


def _is_burst(window: Window, writes: Reading) -> bool:
    """Slow storage makes a trickle of a checkpoint, but then the job does nothing else."""
    held_up = window.stopped and storage.waiting_score(window) and not window.signals.storage_waiters.now >= 2
    return writes.rise >= (STEADY_FLOW_MIB if held_up else storage.LEAST_BURST_MIB) and not writes.ratio < 3


def _flush_evidence(window: Window) -> list[str]:
    return storage.waiting_evidence(window) if storage.waiting_score(window) else []


RULES = burst_of_writes, flush_after_writes, disks_take_writes, only_ranks_wait
