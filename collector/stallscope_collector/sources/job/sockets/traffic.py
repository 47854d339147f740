"""What each of a job's connections did since the previous reading."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stallscope_collector.machine.job_sockets import Socket
from stallscope_collector.sources.counters import Counters, Levels
from stallscope_collector.sources.values import divided


class Connection(NamedTuple):
    socket: Socket
    increases: Levels
    """All are None if it is new, or has no statistics."""


class TrafficMeter:
    def __init__(self) -> None:
        self._counters = Counters(wrapping=("segments_out", "retransmits"))

    def measure(self, sockets: Iterable[Socket], now_ms: int) -> tuple[list[Connection], int | None]:
        """Return the connections, and the time since the previous reading."""
        self._counters.begin_round(now_ms)
        connections = [Connection(each, self._counters.increases(each.inode, _levels(each))) for each in sockets]
        return connections, self._counters.increases(None, {})["interval_ms"]


def summed(connections: Sequence[Connection], name: str, divisor: int = 1) -> int | None:
    values = [value for each in connections if (value := each.increases.get(name)) is not None]
    return divided(sum(values) if values else None, divisor)


def weighted_median(values_and_weights: Iterable[tuple[int, int]]) -> int | None:
    ordered = sorted(values_and_weights)
    left = sum(weight for _, weight in ordered) / 2
    for value, weight in ordered:
        if (left := left - weight) <= 0:
            return value
    return None


def _levels(socket: Socket) -> Levels:
    if not (statistics := socket.statistics):
        return {}
    return {
        "segments_out": (statistics.segments_out - statistics.retransmits) % 2**32,
        "retransmits": statistics.retransmits,
        "sent_bytes": statistics.bytes_acknowledged,
        "received_bytes": statistics.bytes_received,
        "sending_ms": statistics.busy_us // 1000,
        "receiver_limited_ms": statistics.receiver_limited_us // 1000,
    }
