"""Constructed sockets, and real ones on loopback. Real links are in `tests/live`."""

import errno
import os
import socket

import msgspec
import pytest

from stallscope_collector.errors import UserError
from stallscope_collector.machine import job_sockets, namespaces
from stallscope_collector.machine.job_sockets import Socket, Statistics
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.machine.recording import Failure
from stallscope_collector.machine.sock_diag import ESTABLISHED, LISTEN, SYN_SENT
from stallscope_collector.sources.job.sockets.ownership import SocketOwnership
from tests.collector.nodes import Node, gpu, machine, process
from tests.collector.sources.job.waiting_jobs import SLOWED, seconds

NAMESPACES = {"network_namespaces": {"10": 1, "self": 1}}
MIB = 2**20


def connection(inode=1, peer="192.0.2.9", peer_port=443, port=50000, state=ESTABLISHED, unread=0, **statistics):
    usual = dict.fromkeys(Statistics.__struct_fields__, 0) | {"bytes_acknowledged": 500, "bytes_received": MIB}
    return Socket(inode, state, "192.0.2.1", port, peer, peer_port, 0, unread, Statistics(**usual | statistics))


def asking(**named):
    return connection(since_sent_ms=900, since_received_ms=950, **named)


def read(*readings, **options):
    """The node after the last of the readings, which are a second apart."""
    [node] = seconds(Node(job_sockets=options), [SLOWED])
    for sockets in readings:
        answers = {"open_sockets": {"10": [9, [each.inode for each in sockets]]}}
        answers |= {"job_sockets": {"job_sockets node": msgspec.to_builtins(sockets)}}
        list(seconds(node, [SLOWED], answers=NAMESPACES | answers))
    return node


@pytest.mark.parametrize(
    ("each", "waiting"),
    [
        pytest.param(asking(), [1], id="no answer yet"),
        pytest.param(connection(since_sent_ms=0, since_received_ms=0, bytes_received=0), [1], id="first request"),
        pytest.param(connection(since_sent_ms=900, since_received_ms=100), [1], id="a slow answer"),
        pytest.param(
            connection(since_sent_ms=900, since_received_ms=896, bytes_received=5000), [1], id="new, with TLS"
        ),
        pytest.param(connection(since_sent_ms=11_000, since_received_ms=10_996, bytes_received=5000), [], id="small"),
        pytest.param(connection(since_sent_ms=900, since_received_ms=900), [1], id="asked again at once"),
        pytest.param(connection(state=SYN_SENT, bytes_acknowledged=0, bytes_received=0), [1], id="cannot connect"),
        pytest.param(connection(since_sent_ms=900, since_received_ms=100, unread=9), [0], id="a slow reader"),
        pytest.param(connection(since_sent_ms=900, since_received_ms=890), [], id="kept alive after a quick answer"),
        pytest.param(connection(since_sent_ms=200_000, since_received_ms=200_001), [], id="no answer was expected"),
        pytest.param(asking(peer_port=7777), [1], id="a store on its own port"),
        pytest.param(asking(peer_port=7777, bytes_acknowledged=MIB), [], id="a peer that answers in kind"),
        pytest.param(asking(peer_port=41000), [], id="a peer that only sends"),
    ],
)
def test_when_a_connection_waits_for_a_store(each, waiting):
    assert read([each]).column("job_endpoint", "waiting") == waiting


@pytest.mark.parametrize(("since_received_ms", "waiting"), [(904, [1]), (896, [])])
def test_a_send_and_a_receive_in_one_tick_are_ordered_like_earlier_ones(since_received_ms, waiting):
    earlier, tie = (connection(since_sent_ms=900, since_received_ms=each) for each in (since_received_ms, 900))
    assert read([earlier], [tie]).column("job_endpoint", "waiting") == waiting


def test_the_jobs_own_server_is_no_endpoint():
    listener = connection(2, port=8080, state=LISTEN)
    node = read([listener, asking(peer="127.0.0.1", peer_port=8080), asking(inode=3, port=8080)])
    assert (node.table("job_endpoint"), node.column("job_tcp", "connections")) == ([], [1])


def test_a_logging_service_is_not_said_to_be_downloaded_from():
    assert read([asking(bytes_received=5000)]).column("job_endpoint", "downloads") == [0]


def test_endpoints_are_named_and_few():
    sockets = [asking(inode=n, peer=f"198.51.100.{n}") for n in (1, 2)]
    sockets += [asking(inode=n, peer=f"2001:db8::{n}") for n in range(3, 9)]
    rows = read(sockets, names={"198.51.100.0/24": "ceph"}).table("job_endpoint")
    assert [(row["endpoint"], row["waiting"]) for row in rows] == [
        *(("ceph", 2), ("[2001:db8::3]:443", 1), ("[2001:db8::4]:443", 1), ("[2001:db8::5]:443", 1), ("other", 3))
    ]


def test_round_trips_are_those_of_the_connections_that_carry_the_traffic():
    def peers(n):
        common = {"peer_port": 41000, "best_rtt_us": 50, "bytes_received": 0}
        bulk = {
            "segments_out": n * 1010,
            "retransmits": n * 10,
            "busy_us": n * 700_000,
            "receiver_limited_us": n * 1000,
        }
        return [
            connection(1, rtt_us=9050, bytes_acknowledged=n * MIB, **common, **bulk),
            connection(2, rtt_us=40_000, bytes_acknowledged=n * 10, **common),
            connection(3, rtt_us=40_000, **common),
        ]

    [row] = read(peers(1), peers(2)).table("job_tcp")
    expected = {"segments_out": 1000, "retransmits": 10, "sent_kib": 1024, "sending_ms": 700, "receiver_limited_ms": 1}
    assert row.items() >= (expected | {"rtt_us": 9050, "queueing_us": 9000, "interval_ms": 1000}).items()


def test_without_privilege_a_shared_namespace_gives_no_row_and_says_why():
    hidden = {"open_sockets": {"10": Failure(errno.EACCES, "denied")}}
    *_, node = seconds(Node(), [SLOWED] * 2, answers=NAMESPACES, failures=hidden)
    assert node.table("job_tcp") == []
    assert "CAP_SYS_PTRACE" in node.health("job_sockets").detail


def test_a_namespace_with_thousands_of_sockets_is_read_less_often():
    files = {"/proc/self/net/sockstat": "TCP: inuse 1500 orphan 0\n", "/proc/self/net/sockstat6": "TCP6: inuse 600\n"}
    ticks = seconds(Node(), [SLOWED] * 10, files, answers=NAMESPACES)
    assert [each for node in ticks for each in node.column("job_tcp", "interval_ms")] == [None, 3000, 3000]


def test_many_pods_are_read_in_turn():
    pids, node = range(10, 16), Node()
    files = {path: text for pid in pids for path, text in process(pid, cgroup=f"0::/slurm/job_{pid}").items()}
    gpus = [gpu(pid, uuid=f"GPU-{pid}", answers={"NVML_GPM_METRIC_SM_UTIL": 1}) for pid in pids]
    answers = {"network_namespaces": {"self": 1} | {str(pid): pid for pid in pids}}
    answers["job_sockets"] = {f"job_sockets {pid}": [] for pid in pids}
    ticks = [node.tick(files, gpus, driver="580.1", answers=answers).column("job_tcp", "workload") for _ in range(4)]
    assert [len(each) for each in ticks] == [0, 2, 2, 2]
    assert len({workload for each in ticks for workload in each}) == len(pids)


def test_open_files_are_read_in_turn_within_a_budget():
    ownership, now = SocketOwnership(), machine(answers={"open_sockets": {str(n): [200, [n]] for n in (1, 2, 3)}})
    assert [ownership.inodes(now, [1, 2, 3], 100) for _ in range(5)] == [{1}, {1}, {1, 2}, {1, 2}, {1, 2, 3}]


@pytest.mark.parametrize("options", [{"names": {"ceph": "10.0.0.0/8"}}, {"ports": [0]}])
def test_bad_options_are_refused(options):
    with pytest.raises(UserError):
        Node(job_sockets=options)


@pytest.mark.parametrize("through_netlink", [True, False])
def test_only_the_given_real_sockets_are_read(through_netlink, monkeypatch):
    def refuse(*_):
        raise PermissionError

    if not through_netlink:
        monkeypatch.setattr(namespaces, "new_socket", refuse)
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        with server.accept()[0] as accepted:
            accepted.sendall(bytes(1000))
            client.recv(1, socket.MSG_PEEK)
            [found] = job_sockets.read(LiveMachine(), "test", None, {os.fstat(client.fileno()).st_ino}, 9)
        assert ((found.peer, found.peer_port), found.unread) == (server.getsockname(), 1000)
    assert (found.statistics and found.statistics.bytes_received) == (1000 if through_netlink else None)
