"""What was not measured, and what that leaves open."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from stallscope_correlator.analysis.attribution.causes import Finding
from stallscope_correlator.analysis.attribution.window import Window

# What a verdict admits to not having seen, and a signal that would be there if it had.
SIGNS = {
    "gpu_activity": "sm_active",
    "clock_reasons": "thermal_slowdown",
    "pressure": "io_pressure",
    "processes": "processes",
    "process_io": "read_call_mib",
    "wait_channels": "storage_waiters",
    "disks": "disk_queue",
    "ethernet": "sent_mib",
    "tcp": "retransmits",
    "rdma": "rdma_mib",
}


def _none_of(window: Window, *signals: str) -> bool:
    return not any(getattr(window.signals, signal).measured for signal in signals)


# When a layer could be the cause with nothing to show for it.
CANNOT_RULE_OUT: dict[str, Callable[[Window], bool]] = {
    "storage": lambda window: _none_of(window, "io_pressure", "storage_waiters", "blocked"),
    "CPUs and memory": lambda window: _none_of(window, "cpu_pressure", "processes"),
    "heat and power": lambda window: _none_of(window, "thermal_slowdown") and not window.held(window.signals.clock_mhz),
    "network": lambda window: window.signals.nodes.now > 1 and _none_of(window, "sent_mib", "segments_out", "rdma_mib"),
}


def unseen(window: Window) -> list[str]:
    signals = window.signals
    missing = {name: _none_of(window, signal) for name, signal in SIGNS.items()} | {
        "file_system_counters": signals.uncounted_mount.now > 0,
        "fresh_gpu_readings": window.is_stale,
        "some_nodes": signals.coverage.measured and not window.all_in_sight,
    }
    return [name for name, is_missing in missing.items() if is_missing]


def blind_layers(window: Window, layers: Iterable[str] = CANNOT_RULE_OUT) -> list[str]:
    return [layer for layer in layers if CANNOT_RULE_OUT[layer](window)]


def qualified(finding: Finding, window: Window) -> Finding:
    """What is inferred by ruling out a layer is `unknown` without it. Where the job points still stands."""
    if not (blind := blind_layers(window, finding.rules_out)):
        return finding
    summary = f"{finding.summary}, perhaps from what was not measured: {', '.join(blind)}"
    return replace(finding, cause="unknown", summary=summary, doubt=finding.score - 0.3)
