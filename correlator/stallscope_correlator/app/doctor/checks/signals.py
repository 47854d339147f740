"""Checks which of the signals that attribution needs are not measured."""

from collections.abc import Iterator

from stallscope_correlator.app.doctor import causes
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, named, on_nodes
from stallscope_correlator.incidents.alerts.wording import count

_INSPECT = "Give the agent CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH."
_CHECK = "Run `stallscope-agent check` there."
FIXES = {
    "gpus": f"{_CHECK} The agent needs the driver's library and devices. MIG before Hopper needs dcgm-exporter.",
    "shared_gpus": "The driver does not tell each job's work, as is usual under MPS. MIG and time-slicing do.",
    "gpu_activity": "Before Hopper, run dcgm-exporter with deploy/dcgm-counters.csv. Until then power stands in.",
    "gpu_health": "Let the agent reach NVML, or run dcgm-exporter with deploy/dcgm-counters.csv.",
    "clock_reasons": "Let the agent reach NVML or amd-smi, or run dcgm-exporter with deploy/dcgm-counters.csv.",
    "pressure": "Boot with cgroup v2 and psi=1, and give each job a cgroup.",
    "processes": "Run the agent in the host's PID namespace, and not under hidepid.",
    "process_io": _INSPECT,
    "wait_channels": _INSPECT,
    "file_system_counters": "A job uses a file system that gives none. docs/sources.md says what each kind needs.",
    "job_threads": f"Keep the source enabled. {_INSPECT}",
    "job_sockets": f"Keep the source enabled. {_INSPECT} In a pod's network it also needs CAP_SYS_ADMIN.",
    "nccl": "The source's status says why. docs/sources.md says when NCCL can be asked.",
    "disks": f"{_CHECK} A node without disks has none to give.",
    "tcp": _CHECK,
    "rdma": _CHECK,
    "kernel_log": "Give the agent CAP_SYSLOG and /dev/kmsg.",
}
"""`server_metrics` is not among them, because only a node with inference servers needs it."""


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
    with_jobs = (measured for node, measured in nodes.items() if node not in jobless)
    if whole := sum(all(measured[signal] is not False for signal in FIXES) for measured in with_jobs):
        yield CheckResult("ok", f"Every signal is measured on {count(whole, 'node')}.")


CHECK = signals
