"""Finds a job's connections to object stores and other HTTP servers, and sums them up as rows of `job_endpoint`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from ipaddress import ip_address, ip_network
from statistics import median_low

from stallscope_collector.machine.job_sockets import Socket
from stallscope_collector.sources.job.sockets.requests import RequestTracker
from stallscope_collector.sources.job.sockets.traffic import Connection, summed
from stallscope_collector.tables.waits import JobEndpoint

FIRST_EPHEMERAL_PORT = 32768  # Ranks listen on such ports, and stores do not.
LEAST_DOWNLOAD_BYTES = 64 * 1024
DOWNLOAD_RATIO = 4
MOST_ENDPOINTS = 4
MOST_REMEMBERED = 1024
OTHER = "other"


class Endpoints:
    """One job's endpoints. It remembers from which of them the job has downloaded."""

    def __init__(self, ports: Collection[int], names: Mapping[str, str]) -> None:
        self._ports = ports
        self._names = [(ip_network(network), name) for network, name in names.items()]
        self._downloaded_from: dict[tuple[str, int], None] = {}
        self._trackers: dict[str, RequestTracker] = {}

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
        self._trackers = {name: self._trackers.get(name) or RequestTracker() for name in by_name}
        waits = {name: self._trackers[name].waits_ms([each.socket for each in by_name[name]]) for name in by_name}
        active = [name for name in by_name if waits[name] or any(map(_is_active, by_name[name]))]
        active.sort(key=lambda name: (-len(waits[name]), name))
        groups = {name: [name] for name in active[:MOST_ENDPOINTS]}
        if rest := active[MOST_ENDPOINTS:]:
            groups[OTHER] = rest
        for name, members in groups.items():
            group = [each for member in members for each in by_name[member]]
            row = self._row(group, [each for member in members for each in waits[member]])
            row.workload, row.endpoint, row.interval_ms = workload, name, interval_ms
            yield row

    def _name(self, socket: Socket) -> str:
        host = f"[{socket.peer}]" if ":" in socket.peer else socket.peer
        named = (name for network, name in self._names if ip_address(socket.peer) in network)
        return next(named, f"{host}:{socket.peer_port}")

    def _row(self, group: Sequence[Connection], waits: Sequence[int]) -> JobEndpoint:
        sockets = [each.socket for each in group]
        row = JobEndpoint(
            connections=len(sockets),
            unread=sum(each.unread > 0 for each in sockets),
            received_kib=summed(group, "received_bytes", 1024),
            sent_kib=summed(group, "sent_bytes", 1024),
        )
        if statistics := [each.statistics for each in sockets if each.statistics]:
            trips = [each.rtt_us for each in statistics if each.rtt_us]
            row.downloads = int(any((each.peer, each.peer_port) in self._downloaded_from for each in sockets))
            row.waiting, row.longest_wait_ms = len(waits), max(waits, default=None)
            row.rtt_us = median_low(trips) if trips else None
        return row


def _is_active(connection: Connection) -> bool:
    socket, increases = connection
    moved = increases.get("received_bytes") or increases.get("sent_bytes")
    return bool(moved or socket.unread or not socket.statistics)
