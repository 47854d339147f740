"""Patterns for the kernel's fault messages. Each matches from the start, so a process's name cannot imitate one."""

import re
from typing import NamedTuple

from stallscope_collector.sources.kernel.xid import FALLEN_OFF_THE_BUS, NOTHING, RESET, XidMeaning, describe

PCI = r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}(?:\.[0-7])?"
NIC = rf"\w+ (?P<address>{PCI}):?(?: (?P<device>[\w.@-]+):?)? "
MLX5 = rf"mlx5_core (?P<address>{PCI})(?: (?P<device>[\w.@-]+))?: "
AMDGPU = rf"amdgpu (?P<address>{PCI}): .*?"
NVME = r"(?:nvme|block) (?P<device>nvme\w+): "
NFS = r"nfs: server (?P<device>\S+) "
LUSTRE = r"Lustre(?:Error)?: .*?"
TARGET = r"(?P<device>[\w.@-]+?)(?:_UUID)?(?![\w.@-])"
PID = r"(?P<pid>\d{1,7})\b"

CHECK_CABLE = "Check the cable, the transceiver and the switch port."
CHECK_DRIVE = "Check the drive's health, and replace it if this recurs."
CHECK_SERVER = "Check that server and the network to it."


class LogRule(NamedTuple):
    kind: str
    pattern: re.Pattern[str]
    description: XidMeaning
    code: int | None = None


def _rules(layer: str | None, *rows: tuple[str, str, str, str, str]) -> list[LogRule]:
    return [
        LogRule(kind, re.compile(pattern, re.ASCII), XidMeaning(severity, layer, meaning, action))
        for kind, severity, pattern, meaning, action in rows
    ]


# The first rule that matches is used.
# fmt: off
RULES = [
    LogRule("xid", re.compile(rf"NVRM: (?:GPU|GPU at|The NVIDIA GPU) (?P<address>{PCI}).*fallen off the bus"),
         describe(FALLEN_OFF_THE_BUS), FALLEN_OFF_THE_BUS),
    *_rules(
        "hardware",
        ("gpu_init_failed", "critical", rf"NVRM: GPU (?P<address>{PCI}): RmInitAdapter failed",
         "GPU failed to initialise", RESET),
        ("gpu_memory_error", "critical", AMDGPU + r"(?:poison is consumed|\b[1-9]\d* (?:new )?uncorrectable hardware)",
         "Uncorrectable error in the GPU", RESET),
        ("gpu_bad_pages", "critical", AMDGPU + r"Saved bad pages \d+ reaches threshold",
         "Too many pages of GPU memory are retired", "Drain the node and contact the vendor."),
        ("gpu_reset", "critical", AMDGPU + r"(?:GPU reset\(\d+\) failed|GPU Recovery Failed|device lost from bus)",
         "GPU could not be recovered", "Reboot the node and contact the vendor."),
        ("gpu_reset", "warning", AMDGPU + r"GPU reset(?:\(\d+\) succeeded| begin)",
         "GPU was reset, and its work is lost", "Restart the job. Drain the node if it recurs."),
        ("gpu_throttled", "warning", AMDGPU + "WARN: GPU is throttled", "GPU is throttled", "Check its cooling."),
    ),
    *_rules(
        None,
        ("gpu_timeout", "info", AMDGPU + r"ring \S+ timeout, but soft recovered", "GPU work was cancelled", NOTHING),
        ("gpu_timeout", "warning", rf"(?:{AMDGPU}|\[drm:amdgpu_job_timedout.*?)ring \S+ timeout",
         "GPU work did not finish in time", "Restart the job. Suspect the GPU only if it recurs across jobs."),
        ("hung_task", "warning", r"INFO: task .{1,64}:" + PID + " blocked for more than",
         "A process has been blocked for minutes", "See what it waits for: usually storage or a driver."),
    ),
    *_rules(
        "network",
        ("link_down", "warning", NIC + r"(?:NIC )?Link (?:is )?[Dd]own", "Network link went down", CHECK_CABLE),
        ("link_up", "info", NIC + r"(?:NIC )?Link (?:is )?[Uu]p", "Network link is back", NOTHING),
        ("cable_unplugged", "warning", MLX5 + "Port module event.*Cable unplugged", "Cable unplugged", CHECK_CABLE),
        ("cable_plugged", "info", MLX5 + "Port module event.*Cable plugged", "Cable plugged in again", NOTHING),
        ("cable_error", "warning", MLX5 + "Port module event.*Cable error", "Cable or transceiver fault", CHECK_CABLE),
        ("nic_timeout", "warning", NIC + "TX timeout detected", "NIC stopped sending", "Check for pause storms."),
        ("nic_timeout", "warning", r"NETDEV WATCHDOG: (?P<device>\S+) .*timed out",
         "NIC stopped sending", "Check for pause storms."),
        ("nic_fault", "critical", MLX5 + r".*(?:device's health compromised|Fatal error \d+ detected)",
         "NIC firmware fault", "Drain the node and reset the NIC."),
    ),
    *_rules(
        "storage",
        ("nvme_timeout", "warning", NVME + r"I/O .*QID \d+ timeout", "NVMe command timed out", CHECK_DRIVE),
        ("nvme_failure", "critical",
         NVME + "(?:controller is down|Disabling device after reset|Removing after probe|no available path - failing)",
         "NVMe drive stopped answering", CHECK_DRIVE),
        ("nfs_stall", "warning", NFS + "not responding", "NFS server does not answer", CHECK_SERVER),
        ("nfs_recovered", "info", NFS + "OK", "NFS server answers again", NOTHING),
        ("lustre_stall", "warning", LUSTRE + rf"Connection to {TARGET} \(at .*was lost",
         "Lustre target does not answer", CHECK_SERVER),
        ("lustre_eviction", "critical", LUSTRE + f"This client was evicted by {TARGET}",
         "Evicted by a Lustre target: writes may be lost", "Check the job's last files, and that server's log."),
        # Its text names only the server's address, so the target is taken from the prefix.
        ("lustre_recovered", "info", LUSTRE + r"(?:(?P<device>[\w.-]+)-(?:osc|mdc)-\S+ )?Connection restored to",
         "Lustre target answers again", NOTHING),
    ),
    *_rules(
        "memory",
        ("oom_kill", "critical", r"Out of memory[^:]*: Kill(?:ed)? process " + PID,
         "The node ran out of memory and a process was killed", "Find what used the memory, and give jobs limits."),
        ("oom_kill", "warning",
         r"(?:(?:Memory cgroup out of memory: )?Kill(?:ed)? process "
         r"|oom-kill:.*?,task_memcg=(?P<cgroup>.*?),task=.*,pid=)" + PID,
         "A process was killed for want of memory", "Raise the job's memory limit, or use fewer loader workers."),
    ),
]
# fmt: on

XID = re.compile(
    rf"NVRM: Xid \((?:PCI:)?(?P<address>{PCI})[^)]*\): (?P<code>\d{{1,6}}),(?: pid='?{PID})?", re.ASCII | re.IGNORECASE
)
SXID = re.compile(
    rf"nvidia-nvswitch\d+: SXid \(PCI:(?P<address>{PCI})\): (?P<code>\d{{1,6}}), (?!Severity|Data)", re.ASCII
)

# These messages are not events. They add details to other messages.
GPU_IDENTITY = re.compile(rf"NVRM: GPU at (?:PCI:)?(?P<address>{PCI}): (?P<uuid>GPU-[0-9a-f-]{{36}})")
NIC_STARTED = re.compile(MLX5 + "firmware version")
OLD_OOM_CGROUP = re.compile(r"Task in (?P<cgroup>/.*) killed as a result of limit")
SKIPPED = re.compile(LUSTRE + r"Skipped (?P<count>\d{1,9}) previous similar message", re.ASCII)

_PATTERNS = (XID, SXID, GPU_IDENTITY, NIC_STARTED, OLD_OOM_CGROUP, SKIPPED, *(rule.pattern for rule in RULES))


def matters(text: str) -> bool:
    return any(pattern.match(text) for pattern in _PATTERNS)
