"""Reads the traffic and errors of each network interface."""

from stallscope_collector.machine import Machine, read_optional
from stallscope_collector.sources import Interval, Readings, SharedState, Source
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.values import divided, integer, integers, total
from stallscope_collector.tables.network import Nic

RECEIVED = ("rx_bytes", "rx_packets", "rx_errors", "rx_drops", "rx_fifo", "frame", "rx_compressed", "multicast")
SENT = ("tx_bytes", "tx_packets", "tx_errors", "tx_drops")
# One for each container, repeating traffic that a real port counts too.
VIRTUAL_ENDS = ("veth", "cali", "lxc", "tap", "azv")
OPERATIONAL = {"up": 1, "down": 0, "lowerlayerdown": 0, "notpresent": 0}


class Ethernet(Source):
    name = "ethernet"

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._counters = Counters()
        self._links: dict[str, dict[str, int | None]] = {}
        self._links_due = Interval(10)  # Some drivers ask their firmware for the speed.

    def sample(self, machine: Machine, tick: int) -> Readings:
        lines = machine.read("/proc/net/dev").splitlines()
        self._counters.begin_round(machine.monotonic_ms())
        if self._links_due.due(tick):
            self._links = {}
        for line in lines:
            head, _, numbers = line.rpartition(":")
            name, counts = head.strip(), integers(RECEIVED + SENT, numbers.split())
            if not name or name.startswith(VIRTUAL_ENDS) or not any(counts.values()):
                continue
            if name not in self._links:
                self._links[name] = _link(machine, name)
            levels = {column: counts.get(column) for column in ("rx_packets", "tx_packets", "rx_drops", "tx_drops")} | {
                "rx_kib": divided(counts.get("rx_bytes"), 1024),
                "tx_kib": divided(counts.get("tx_bytes"), 1024),
                "errors": total(counts, "rx_errors", "tx_errors"),
            }
            increases = self._counters.increases(name, levels)
            yield Nic(interface=name, errors_total=levels["errors"], **self._links[name], **increases)


def _link(machine: Machine, name: str) -> dict[str, int | None]:
    speed = integer(read_optional(machine, f"/sys/class/net/{name}/speed"))
    return {
        "up": OPERATIONAL.get(read_optional(machine, f"/sys/class/net/{name}/operstate").strip()),
        "speed_mbit_per_s": speed if speed and speed > 0 else None,  # A link without a rate reads -1.
    }


SOURCE = Ethernet
