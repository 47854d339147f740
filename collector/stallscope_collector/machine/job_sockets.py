"""The TCP sockets of a job, with the kernel's statistics of each. Other processes' sockets are not recorded."""

import socket
import struct
from collections.abc import Collection, Iterator
from itertools import chain, islice

import msgspec

from stallscope_collector.machine import Machine, proc_sockets, sock_diag
from stallscope_collector.machine.sock_diag import ESTABLISHED, LISTEN, SYN_SENT

KIND = "job_sockets"
STATES = ESTABLISHED, SYN_SENT, LISTEN
LEAST_TIMEOUT_US = 200_000

SOCKET = struct.Struct("BB2x2s2s16s16s16xII4xI")
TCP_INFO = struct.Struct("44xI4xI12xI28xI16xQQI8xI16xQQ")


class Statistics(msgspec.Struct, array_like=True):
    """From `struct tcp_info`, in its order."""

    since_sent_ms: int
    since_received_ms: int
    rtt_us: int
    retransmits: int
    bytes_acknowledged: int
    bytes_received: int
    segments_out: int
    """With those that were sent again."""
    best_rtt_us: int
    busy_us: int
    receiver_limited_us: int


class Socket(msgspec.Struct, array_like=True):
    inode: int
    state: int
    address: str
    port: int
    peer: str
    peer_port: int
    unacknowledged: int
    unread: int
    statistics: Statistics | None = None
    rough_rtt_us: int | None = None
    """Stands in where there are no statistics."""


def read(machine: Machine, reader: str, pid: int | None, inodes: Collection[int] | None, most: int) -> list[Socket]:
    """The given sockets, or all, in the namespace of `pid`, or else the agent's. Raises OSError.

    Listeners and those that were active last are kept, up to `most`. `reader` tells the recorded answers apart.
    """

    def live() -> list[Socket]:
        try:
            return sorted(_from_netlink(pid, inodes), key=_idle_ms)[:most]
        except (PermissionError, FileNotFoundError):  # The second is what a kernel without `tcp_diag` says.
            return list(islice(_from_table(pid or "self", inodes), most))

    return machine.consult(KIND, f"{reader} {pid or 'node'}", list[Socket], live)


def _from_netlink(pid: int | None, inodes: Collection[int] | None) -> list[Socket]:
    with sock_diag.connect(pid) as kernel:
        messages = chain.from_iterable(sock_diag.dump(kernel, family, *STATES) for family in sock_diag.FAMILIES)
        return [_socket(each) for each in messages if inodes is None or SOCKET.unpack_from(each)[-1] in inodes]


def _socket(message: bytes) -> Socket:
    family, state, port, peer_port, address, peer, unread, unacknowledged, inode = SOCKET.unpack_from(message)
    size, info = 4 if family == socket.AF_INET else 16, sock_diag.tcp_info(message)
    return Socket(
        inode,
        state,
        proc_sockets.address_text(address[:size]),
        int.from_bytes(port),
        proc_sockets.address_text(peer[:size]),
        int.from_bytes(peer_port),
        unacknowledged,
        unread,
        Statistics(*TCP_INFO.unpack_from(info)) if len(info) >= TCP_INFO.size else None,
    )


def _idle_ms(each: Socket) -> int:
    if each.state == LISTEN or not each.statistics:
        return -1
    return min(each.statistics.since_sent_ms, each.statistics.since_received_ms)


def _from_table(pid: int | str, inodes: Collection[int] | None) -> Iterator[Socket]:
    """The table has no round-trip time. But Linux sets the retransmission timeout to that time plus 200 ms or more."""
    for row in chain(proc_sockets.tcp_table(pid, "tcp"), proc_sockets.tcp_table(pid, "tcp6")):
        if row.state in STATES and (inodes is None or row.inode in inodes):
            yield Socket(*row[:-1], rough_rtt_us=max(0, row.timeout_us - LEAST_TIMEOUT_US))
