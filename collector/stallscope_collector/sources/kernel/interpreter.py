"""Classifies each kernel message, and drops those that earlier messages show to be harmless or repeated."""

import re
from dataclasses import dataclass, replace

from stallscope_collector.machine.kmsg import KmsgRecord
from stallscope_collector.sources.kernel import rules, xid
from stallscope_collector.sources.values import integer

SECOND_US = 10**6
START_UP_US = 600 * SECOND_US
SETTLED_US = 30 * SECOND_US
ONE_OOM_US = 2 * SECOND_US
SEVERITIES = ("info", "warning", "critical")
XID_RANKS = {xid.FALLEN_OFF_THE_BUS: 2, 94: -1} | dict.fromkeys(xid.CONSEQUENCES, -2)
FAULT_BY_RECOVERY = {"link_up": "link_down", "cable_plugged": "cable_unplugged"}


@dataclass(frozen=True)
class KernelMessage:
    record: KmsgRecord
    kind: str
    description: xid.XidMeaning
    code: int | None = None
    address: str | None = None
    device: str | None = None
    pid: int | None = None
    cgroup: str | None = None
    count: int = 1

    @property
    def is_about_gpu(self) -> bool:
        return self.kind == "xid" or self.kind.startswith("gpu_")

    @property
    def subject(self) -> str:
        """Messages on one subject that come close together are one event."""
        family = "gpu" if self.is_about_gpu else "nvme" if self.kind.startswith("nvme_") else self.kind
        return f"{family} {self.device or self.cgroup}"

    @property
    def priority(self) -> tuple[int, int, bool]:
        rank = XID_RANKS.get(self.code or 0, 0) if self.kind == "xid" else int("Killed process" in self.record.text)
        return SEVERITIES.index(self.description.severity), rank, self.description.layer == "hardware"


class Interpreter:
    def __init__(self) -> None:
        self.gpu_by_pci: dict[str, str] = {}
        self._previous: KernelMessage | None = None
        self._oom_cgroup: tuple[int, str | None] = (0, None)
        self._last_kill: tuple[int, int | None] = (0, None)
        self._nic_started_us: dict[str | None, int] = {}
        self._up_since_us: dict[tuple[str, str | None], int | None] = {}
        self._reported_down: set[tuple[str, str | None]] = set()

    def interpret(self, record: KmsgRecord) -> KernelMessage | None:
        if match := rules.GPU_IDENTITY.match(record.text):
            self.gpu_by_pci[_with_function(match["address"])] = match["uuid"]
        elif match := rules.NIC_STARTED.match(record.text):
            self._nic_started_us[match["address"]] = record.time_us
        elif match := rules.OLD_OOM_CGROUP.match(record.text):
            self._oom_cgroup = record.time_us, match["cgroup"]
        elif match := rules.SKIPPED.match(record.text):
            earlier = self._previous
            if earlier and earlier.kind.startswith("lustre") and earlier.record.sequence + 1 == record.sequence:
                return replace(earlier, record=record, count=int(match["count"]))
        elif message := _parse(record):
            self._previous = message
            if message.kind == "oom_kill":
                return self._oom_kill(message)
            return message if self._is_reportable(message) else None
        return None

    def _oom_kill(self, message: KernelMessage) -> KernelMessage:
        """One kill is logged in several lines, of which only the first names the cgroup."""
        now_us = message.record.time_us
        (named_us, named), (killed_us, killed) = self._oom_cgroup, self._last_kill
        again = killed == message.pid and now_us - killed_us < ONE_OOM_US
        cgroup = message.cgroup or (named if now_us - named_us < ONE_OOM_US else None)
        self._oom_cgroup, self._last_kill = (now_us, cgroup), (now_us, message.pid)
        return replace(message, cgroup=cgroup, count=int(not again))

    def _is_reportable(self, message: KernelMessage) -> bool:
        """While a node or a NIC starts, unused ports say that they are down, and others flap as they are set up."""
        now_us, port = message.record.time_us, (FAULT_BY_RECOVERY.get(message.kind, message.kind), message.address)
        if message.kind in FAULT_BY_RECOVERY:
            self._up_since_us[port] = now_us
            reportable = port in self._reported_down
            self._reported_down.discard(port)
            return reportable
        if message.kind not in FAULT_BY_RECOVERY.values():
            return True
        up_since_us = self._up_since_us.get(port, now_us)  # A link may have come up before the log's oldest record.
        self._up_since_us[port] = None
        starting = now_us - self._nic_started_us.get(message.address, 0) < START_UP_US
        if up_since_us is None or (starting and now_us - up_since_us < SETTLED_US):
            return False
        self._reported_down.add(port)
        return True


def _parse(record: KmsgRecord) -> KernelMessage | None:
    if match := rules.XID.match(record.text):
        return _message(record, match, "xid", xid.describe(int(match["code"]), record.text), int(match["code"]))
    if match := rules.SXID.match(record.text):
        return _message(record, match, "sxid", xid.describe_switch(int(match["code"]), record.text), int(match["code"]))
    for rule in rules.RULES:
        if match := rule.pattern.match(record.text):
            return _message(record, match, rule.kind, rule.description, rule.code)
    return None


def _message(
    record: KmsgRecord, match: re.Match[str], kind: str, description: xid.XidMeaning, code: int | None
) -> KernelMessage:
    named = match.groupdict()
    address = _with_function(named["address"]) if named.get("address") else None
    device, pid = named.get("device") or address, integer(named.get("pid")) or None
    return KernelMessage(record, kind, description, code, address, device, pid, named.get("cgroup"))


def _with_function(address: str) -> str:
    """An Xid's address lacks the function, which for a GPU is 0."""
    return address.lower() if "." in address else f"{address.lower()}.0"
