"""The kernel's round-trip times of TCP connections, as `ss -ti` prints them. No address or port leaves this module."""

import itertools
import socket
import struct
from collections.abc import Iterator

import msgspec

from stallscope_collector.machine import Machine, sock_diag

KIND = "round_trips"
MOST_CONNECTIONS = 10_000  # For each of IPv4 and IPv6. They come in hash order, so these are a fair sample.
IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
IPV6_LOOPBACK = bytes(15) + b"\x01"

SOCKET = struct.Struct("B7x16s16s32x")
TCP_INFO = struct.Struct("44xI8xI8xI76xI")


class RoundTrip(msgspec.Struct, array_like=True):
    smoothed_us: int
    best_us: int
    local: bool
    """Both ends are on this host."""


def active(machine: Machine, within_ms: int) -> list[RoundTrip]:
    """Those that lately sent data and had an answer: an idle one keeps its last estimate for ever. Raises OSError."""

    def live() -> list[RoundTrip]:
        dumps = (itertools.islice(_dump(family), MOST_CONNECTIONS) for family in sock_diag.FAMILIES)
        return [trip for dump in dumps for message in dump if (trip := _round_trip(message, within_ms))]

    return machine.consult(KIND, "tcp", list[RoundTrip], live)


def _dump(family: int) -> Iterator[bytes]:
    with sock_diag.connect() as kernel:
        yield from sock_diag.dump(kernel, family, sock_diag.ESTABLISHED)


def _round_trip(message: bytes, within_ms: int) -> RoundTrip | None:
    info = sock_diag.tcp_info(message)
    if len(info) < TCP_INFO.size:
        return None
    since_sent_ms, since_answer_ms, smoothed_us, best_us = TCP_INFO.unpack_from(info)
    if max(since_sent_ms, since_answer_ms) > within_ms or best_us == sock_diag.NEVER_MEASURED:
        return None
    family, own, peer = SOCKET.unpack_from(message)
    ipv4 = peer if family == socket.AF_INET else peer[12:] if peer.startswith(IPV4_IN_IPV6) else b""
    return RoundTrip(smoothed_us, best_us, local=peer in (own, IPV6_LOOPBACK) or ipv4.startswith(b"\x7f"))
