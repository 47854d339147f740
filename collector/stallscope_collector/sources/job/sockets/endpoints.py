"""Finds a job's connections to object stores and other HTTP servers, and sums them up as rows of `job_endpoint`.

No traffic is read. A request and its answer are told from when a socket last sent and last received.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from ipaddress import ip_address, ip_network
from statistics import median_low

from stallscope_collector.machine.job_sockets import Socket
from stallscope_collector.machine.sock_diag import SYN_SENT
from stallscope_collector.sources.job.sockets.traffic import Connection, summed
from stallscope_collector.tables.waits import JobEndpoint

FIRST_EPHEMERAL_PORT = 32768  # Ranks listen on such ports, and stores do not.
LEAST_DOWNLOAD_BYTES = 64 * 1024
DOWNLOAD_RATIO = 4
LONGEST_UNANSWERED_MS = 120_000  # Clients give up sooner. One that has not was not asking for an answer.
LONGEST_PAUSE_MS = 10_000
MOST_ENDPOINTS = 4
MOST_REMEMBERED = 1024
OTHER = "other"


class Endpoints:
    """One job's endpoints. It remembers from which of them the job has downloaded."""

    def __init__(self, ports: Collection[int], names: Mapping[str, str]) -> None:
        self._ports = ports
        self._names = [(ip_network(network), name) for network, name in names.items()]
        self._downloaded_from: dict[tuple[str, int], None] = {}

    def includes(self, socket: Socket) -> bool:
        """For a connection that the job itself opened."""
        server, statistics = (socket.peer, socket.peer_port), socket.statistics
        may_be_store = socket.peer_port in self._ports or socket.peer_port < FIRST_EPHEMERAL_PORT
        if statistics and may_be_store:
            least = max(LEAST_DOWNLOAD_BYTES, DOWNLOAD_RATIO * statistics.bytes_acknowledged)
            if statistics.bytes_received >= least:
                self._downloaded_from[server] = None
        if len(self._downloaded_from) > MOST_REMEMBERED:
            del self._downloaded_from[next(iter(self._downloaded_from))]
        return server in self._downloaded_from or socket.peer_port in self._ports

    def rows(self, workload: str, connections: Sequence[Connection], interval_ms: int | None) -> Iterator[JobEndpoint]:
        by_name = defaultdict[str, list[Connection]](list)
        for each in connections:
            by_name[self._name(each.socket)].append(each)
        active = [name for name in sorted(by_name) if any(map(_is_active, by_name[name]))]
        active.sort(key=lambda name: -sum(_waited_ms(each.socket) is not None for each in by_name[name]))
        groups = {name: by_name[name] for name in active[:MOST_ENDPOINTS]}
        if rest := [each for name in active[MOST_ENDPOINTS:] for each in by_name[name]]:
            groups[OTHER] = rest
        for name, group in groups.items():
            row = self._row(group)
            row.workload, row.endpoint, row.interval_ms = workload, name, interval_ms
            yield row

    def _name(self, socket: Socket) -> str:
        host = f"[{socket.peer}]" if ":" in socket.peer else socket.peer
        named = (name for network, name in self._names if ip_address(socket.peer) in network)
        return next(named, f"{host}:{socket.peer_port}")

    def _row(self, group: Sequence[Connection]) -> JobEndpoint:
        sockets = [each.socket for each in group]
        row = JobEndpoint(
            connections=len(sockets),
            unread=sum(each.unread > 0 for each in sockets),
            received_kib=summed(group, "received_bytes", 1024),
            sent_kib=summed(group, "sent_bytes", 1024),
        )
        if statistics := [each.statistics for each in sockets if each.statistics]:
            waits = [waited for each in sockets if (waited := _waited_ms(each)) is not None]
            trips = [each.rtt_us for each in statistics if each.rtt_us]
            row.downloads = int(any((each.peer, each.peer_port) in self._downloaded_from for each in sockets))
            row.waiting, row.longest_wait_ms = len(waits), max(waits, default=None)
            row.rtt_us = median_low(trips) if trips else None
        return row


def _is_active(connection: Connection) -> bool:
    socket, increases = connection
    moved = increases.get("received_bytes") or increases.get("sent_bytes")
    return bool(moved or socket.unread or not socket.statistics or _waited_ms(socket) is not None)


def _waited_ms(socket: Socket) -> int | None:
    """The age of the connection's request, if the job still waits for the server."""
    if not (statistics := socket.statistics) or socket.unread:
        return None
    if socket.state == SYN_SENT:
        return 0
    asked_ms, silent_ms = statistics.since_sent_ms, statistics.since_received_ms
    has_asked = statistics.bytes_acknowledged > 1 or socket.unacknowledged  # Opening a connection counts as one byte.
    if asked_ms < silent_ms or (has_asked and not statistics.bytes_received):
        return asked_ms if asked_ms < LONGEST_UNANSWERED_MS else None
    # An answer is still arriving if the pause since its last part is short beside the time that it has taken.
    return asked_ms if silent_ms < min((asked_ms - silent_ms) / 2, LONGEST_PAUSE_MS) else None
