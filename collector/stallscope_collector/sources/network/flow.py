"""Reads the pause time, discards and link errors of each physical Ethernet port, from its driver's statistics."""

import errno

from stallscope_collector.machine import Machine, entries_optional, ethtool, read_optional
from stallscope_collector.sources import AbsentError, Interval, Readings, SharedState, Source, Unreadable
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.network import flow_counters
from stallscope_collector.sources.network.summed_counters import sum_into_columns
from stallscope_collector.tables.fabric import NicFlow

INTERFACES = "/sys/class/net"
ETHERNET = "1"
NO_STATISTICS = (errno.EOPNOTSUPP, errno.ENODEV, errno.ENOENT)


class Flow(Source):
    """One source for all ports: the kernel serves these requests under one lock, so they would block together."""

    name = "nic_flow"

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._search_due = Interval(30)
        self._ports: dict[str, Counters] = {}
        self._failures: dict[str, str] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        if self._search_due.due(tick):
            self._ports = {name: self._ports.get(name) or Counters() for name in _physical(machine)}
            self._failures = {}
        for name in list(self._ports):
            try:
                row = self._read(machine, name)
            except OSError as error:
                if error.errno == errno.EAGAIN:
                    continue
                if error.errno not in NO_STATISTICS:
                    self._failures[name] = error.strerror or str(error)
                row = None
            if row:
                yield row
            else:
                del self._ports[name]  # Until the next search.
        for name, reason in self._failures.items():
            yield Unreadable(
                f"the statistics of {name} ({reason}): see whether `ethtool -S {name}` works for this user"
            )
        if not self._ports and not self._failures:
            raise AbsentError("no Ethernet port has the flow control counters of an mlx5, bnxt_en or ionic driver")

    def _read(self, machine: Machine, interface: str) -> NicFlow | None:
        statistics = ethtool.statistics(machine, interface, flow_counters.WANTED)
        if not (parts := flow_counters.parts(tuple(statistics))):
            return None
        levels = {
            name: statistics[name] // flow_counters.divisor(column) for column, names in parts.items() for name in names
        }
        increases = self._ports[interface].since_last(machine.monotonic_ms(), levels)
        return NicFlow(interface=interface, **sum_into_columns(parts, levels, increases))


def _physical(machine: Machine) -> list[str]:
    return [
        name
        for name in entries_optional(machine, INTERFACES)
        if read_optional(machine, f"{INTERFACES}/{name}/device/uevent")
        and read_optional(machine, f"{INTERFACES}/{name}/type").strip() == ETHERNET
    ]


SOURCE = Flow
