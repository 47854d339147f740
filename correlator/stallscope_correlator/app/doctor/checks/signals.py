"""Checks which of the signals that attribution needs are not measured."""

from collections.abc import Iterator

from stallscope_correlator.app.doctor import causes
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, named, on_nodes
from stallscope_correlator.incidents.alerts.wording import count

_INSPECT = "Give the agent CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH."
_CHECK = "Run `stallscope-agent check` there."
FIXES = {
    "gpus": f"{_CHECK} The agent needs the driver's library and devices. A card that is split by MIG gives no verdict.",
    "gpu_activity": "Before Hopper, run dcgm-exporter with deploy/dcgm-counters.csv. Until then power stands in.",
    "gpu_health": "Let the agent reach NVML, or run dcgm-exporter with deploy/dcgm-counters.csv.",
    "clock_reasons": "Let the agent reach NVML or amd-smi, or run dcgm-exporter with deploy/dcgm-counters.csv.",
    "pressure": "Boot with cgroup v2 and psi=1, and give each job a cgroup.",
    "processes": "Run the agent in the host's PID namespace, and not under hidepid.",
    "process_io": _INSPECT,
    "wait_channels": _INSPECT,
    "file_system_counters": "A job uses a file system that gives none. docs/sources.md says what each kind needs.",
    "disks": f"{_CHECK} A node without disks has none to give.",
    "tcp": _CHECK,
    "rdma": _CHECK,
    "kernel_log": "Give the agent CAP_SYSLOG and /dev/kmsg.",
}


def signals(installation: Installation) -> Iterator[CheckResult]:
    nodes = installation.signals
    for signal, fix in FIXES.items():
        if lacking := [node for node, measured in nodes.items() if measured[signal] is False]:
            if signal == "gpus":
                yield on_nodes("problem", "no GPU is measured, so no stall can be found.", lacking, fix)
            else:
                hindered = ", ".join(causes.hindered_by(signal))
                yield on_nodes("warning", f"`{signal}` is not measured, which hinders {hindered}.", lacking, fix)
    if jobless := [node for node, measured in nodes.items() if measured["processes"] is None]:
        yield CheckResult("unchecked", f"{named(jobless)}: no job has just used a GPU, to judge its signals by.")
    if whole := sum(False not in measured.values() for node, measured in nodes.items() if node not in jobless):
        yield CheckResult("ok", f"Every signal is measured on {count(whole, 'node')}.")


CHECK = signals
