"""The TCP counters of the node's network namespace."""

from stallscope_collector.machine import Machine, read_optional
from stallscope_collector.sources import Readings, SharedState, Source, SourceError
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.values import integers
from stallscope_collector.tables.network import Tcp

COLUMNS = {
    "connections": "CurrEstab",
    "segments_in": "InSegs",
    "segments_out": "OutSegs",
    "retransmits": "RetransSegs",
    "timeouts": "TCPTimeouts",
    "out_of_order": "TCPOFOQueue",
}


class TcpCounters(Source):
    name = "tcp"

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._counters = Counters()

    def sample(self, machine: Machine, tick: int) -> Readings:
        levels = read_counters(machine)
        yield Tcp(connections=levels.pop("connections"), **self._counters.since_last(machine.monotonic_ms(), levels))


def read_counters(machine: Machine, pid: int | None = None) -> dict[str, int | None]:
    """Those of a process's network namespace, or else of the agent's."""
    folder = f"/proc/{pid}/net" if pid else "/proc/net"
    counts = _section(machine.read(f"{folder}/snmp"), "Tcp:")
    if not counts:
        raise SourceError(f"{folder}/snmp has no whole Tcp section")
    counts |= _section(read_optional(machine, f"{folder}/netstat"), "TcpExt:")
    return {column: counts.get(name) for column, name in COLUMNS.items()}


def _section(text: str, prefix: str) -> dict[str, int]:
    """A section is a line of names and a line of numbers. Of its hundred or more, only those wanted are parsed."""
    match [line.split() for line in text.split("\n") if line.startswith(prefix)]:
        case [names, numbers] if len(names) == len(numbers):
            wanted = [name for name in COLUMNS.values() if name in names]
            return integers(wanted, [numbers[names.index(name)] for name in wanted])
        case _:
            return {}


SOURCE = TcpCounters
