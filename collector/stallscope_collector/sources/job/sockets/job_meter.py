"""Sorts one job's sockets into peers and endpoints, and keeps what is needed from one reading to the next."""

from collections.abc import Collection, Mapping, Sequence

from stallscope_collector.machine.job_sockets import Socket
from stallscope_collector.machine.sock_diag import ESTABLISHED, LISTEN
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.job.sockets import peers
from stallscope_collector.sources.job.sockets.endpoints import Endpoints
from stallscope_collector.sources.job.sockets.ownership import SocketOwnership
from stallscope_collector.sources.job.sockets.traffic import TrafficMeter
from stallscope_collector.tables.waits import JobEndpoint, JobTcp


class JobMeter:
    def __init__(self, ports: Collection[int], names: Mapping[str, str]) -> None:
        self.ownership = SocketOwnership()
        self.namespace_counters = Counters()
        self._traffic = TrafficMeter()
        self._endpoints = Endpoints(ports, names)

    def rows(self, workload: str, sockets: Sequence[Socket], now_ms: int) -> tuple[JobTcp, list[JobEndpoint]]:
        listening = {each.port for each in sockets if each.state == LISTEN}
        connections, interval_ms = self._traffic.measure((each for each in sockets if each.state != LISTEN), now_ms)
        to_endpoints, to_peers = [], []
        for connection in connections:
            socket = connection.socket
            local = stays_on_node(socket)
            to_job_itself = socket.port in listening or (local and socket.peer_port in listening)
            if not to_job_itself and self._endpoints.includes(socket):
                to_endpoints.append(connection)
            elif socket.state == ESTABLISHED and not local:
                to_peers.append(connection)
        endpoint_rows = list(self._endpoints.rows(workload, to_endpoints, interval_ms))
        return peers.row(workload, to_peers, interval_ms), endpoint_rows


def stays_on_node(socket: Socket) -> bool:
    return socket.peer in (socket.address, "::1") or socket.peer.startswith("127.")
