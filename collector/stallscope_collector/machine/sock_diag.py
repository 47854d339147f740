"""Lists TCP sockets through netlink, as `ss` does."""

import os
import socket
import struct
from collections.abc import Iterator

from stallscope_collector.machine import namespaces

NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY = 4, 20
DUMP_REQUEST = 0x301
ERROR, DONE = 2, 3
TCP_INFO_ATTRIBUTE = 2
FAMILIES = socket.AF_INET, socket.AF_INET6
ESTABLISHED, SYN_SENT, LISTEN = 1, 2, 10
NEVER_MEASURED = 2**32 - 1
"""The best round-trip time of a connection that has none yet."""

HEADER = struct.Struct("IHH8x")
REQUEST = struct.Struct("BBBxI48x")
SOCKET_BYTES = 72
ATTRIBUTE = struct.Struct("HH")


def connect(pid: int | None = None) -> socket.socket:
    """In the network namespace of `pid`, or else the agent's."""
    kernel = namespaces.new_socket(pid, socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_SOCK_DIAG)
    kernel.settimeout(5)
    return kernel


def dump(kernel: socket.socket, family: int, *states: int) -> Iterator[bytes]:
    """One message for each socket. Read it to its end before asking again on the same connection."""
    request = REQUEST.pack(family, socket.IPPROTO_TCP, 1 << (TCP_INFO_ATTRIBUTE - 1), sum(1 << each for each in states))
    kernel.send(HEADER.pack(HEADER.size + REQUEST.size, SOCK_DIAG_BY_FAMILY, DUMP_REQUEST) + request)
    while True:
        for kind, body in _records(kernel.recv(2**16), HEADER):
            if kind not in (ERROR, DONE):
                yield body
            elif body and (code := -struct.unpack_from("i", body)[0]) > 0:
                raise OSError(code, os.strerror(code))
            else:
                return


def tcp_info(message: bytes) -> bytes:
    """The message's `struct tcp_info`, or nothing."""
    return next((body for kind, body in _records(message[SOCKET_BYTES:], ATTRIBUTE) if kind == TCP_INFO_ATTRIBUTE), b"")


def _records(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Messages and their attributes alike begin with a length and a kind, and are padded to four bytes."""
    at = 0
    while at + header.size <= len(data):
        length, kind, *_ = header.unpack_from(data, at)
        yield kind, data[at + header.size : at + length]
        at += max(header.size, (length + 3) & ~3)
