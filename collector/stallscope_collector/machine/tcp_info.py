"""The kernel's round-trip times of TCP connections, as `ss -ti` prints them. No address or port leaves this module."""

import itertools
import os
import socket
import struct
from collections.abc import Iterator

import msgspec

from stallscope_collector.machine import Machine

KIND = "round_trips"
MOST_CONNECTIONS = 10_000  # For each of IPv4 and IPv6. They come in hash order, so these are a fair sample.
NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY = 4, 20
DUMP_REQUEST = 0x301
ERROR, DONE = 2, 3
ESTABLISHED = 1
TCP_INFO_ATTRIBUTE = 2
NEVER_MEASURED = 2**32 - 1
IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
IPV6_LOOPBACK = bytes(15) + b"\x01"

HEADER = struct.Struct("IHH8x")
REQUEST = struct.Struct("BBBxI48x")
SOCKET = struct.Struct("B7x16s16s32x")
ATTRIBUTE = struct.Struct("HH")
TCP_INFO = struct.Struct("44xI8xI8xI76xI")


class RoundTrip(msgspec.Struct, array_like=True):
    smoothed_us: int
    best_us: int
    local: bool
    """Both ends are on this host."""


def active(machine: Machine, within_ms: int) -> list[RoundTrip]:
    """Those that lately sent data and had an answer: an idle one keeps its last estimate for ever. Raises OSError."""

    def live() -> list[RoundTrip]:
        dumps = (itertools.islice(_dump(family), MOST_CONNECTIONS) for family in (socket.AF_INET, socket.AF_INET6))
        return [trip for dump in dumps for message in dump if (trip := _round_trip(message, within_ms))]

    return machine.consult(KIND, "tcp", list[RoundTrip], live)


def _dump(family: int) -> Iterator[bytes]:
    request = REQUEST.pack(family, socket.IPPROTO_TCP, 1 << (TCP_INFO_ATTRIBUTE - 1), 1 << ESTABLISHED)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(5)
        kernel.send(HEADER.pack(HEADER.size + REQUEST.size, SOCK_DIAG_BY_FAMILY, DUMP_REQUEST) + request)
        while True:
            for kind, body in _records(kernel.recv(2**16), HEADER):
                if kind not in (ERROR, DONE):
                    yield body
                elif body and (code := -struct.unpack_from("i", body)[0]) > 0:
                    raise OSError(code, os.strerror(code))
                else:
                    return


def _records(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Messages and their attributes alike begin with a length and a kind, and are padded to four bytes."""
    at = 0
    while at + header.size <= len(data):
        length, kind, *_ = header.unpack_from(data, at)
        yield kind, data[at + header.size : at + length]
        at += max(header.size, (length + 3) & ~3)


def _round_trip(message: bytes, within_ms: int) -> RoundTrip | None:
    info = next((body for kind, body in _records(message[SOCKET.size :], ATTRIBUTE) if kind == TCP_INFO_ATTRIBUTE), b"")
    if len(info) < TCP_INFO.size:
        return None
    since_sent_ms, since_answer_ms, smoothed_us, best_us = TCP_INFO.unpack_from(info)
    if max(since_sent_ms, since_answer_ms) > within_ms or best_us == NEVER_MEASURED:
        return None
    family, own, peer = SOCKET.unpack_from(message)
    ipv4 = peer if family == socket.AF_INET else peer[12:] if peer.startswith(IPV4_IN_IPV6) else b""
    return RoundTrip(smoothed_us, best_us, local=peer in (own, IPV6_LOOPBACK) or ipv4.startswith(b"\x7f"))
