"""What /proc says of a process's sockets: which it holds, its network namespace, and that namespace's TCP table."""

import functools
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from stallscope_collector.machine import Machine

SOCKET_LINK = "socket:["
US_PER_CLOCK_TICK = 10_000


class OpenSockets(msgspec.Struct, array_like=True):
    descriptors: int
    """How many open files were looked at."""
    inodes: list[int]


class TableRow(NamedTuple):
    """A line of `/proc/PID/net/tcp`."""

    inode: int
    state: int
    address: str
    port: int
    peer: str
    peer_port: int
    unacknowledged: int
    unread: int
    timeout_us: int


def namespace(machine: Machine, pid: int | str) -> int:
    """Identifies a process's network namespace. Unlike the link `ns/net`, this needs no privilege. Raises OSError."""
    return machine.consult("network_namespaces", str(pid), int, lambda: Path(f"/proc/{pid}/net/snmp").stat().st_ino)


def open_sockets(machine: Machine, pid: int) -> OpenSockets:
    """Raises OSError."""
    return machine.consult("open_sockets", str(pid), OpenSockets, lambda: held_by(pid))


def held_by(pid: int) -> OpenSockets:
    """For use within a live call only."""
    targets = []
    folder = os.open(f"/proc/{pid}/fd", os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in os.listdir(folder):  # noqa: PTH208 - a job may have tens of thousands.
            with suppress(FileNotFoundError):  # Closed meanwhile.
                targets.append(os.readlink(name, dir_fd=folder))
    finally:
        os.close(folder)
    return OpenSockets(
        len(targets), [int(each[len(SOCKET_LINK) : -1]) for each in targets if each.startswith(SOCKET_LINK)]
    )


def tcp_table(pid: int | str, name: str) -> Iterator[TableRow]:
    """`name` is `tcp` or `tcp6`. Listeners come first. For use within a live call only."""
    with suppress(FileNotFoundError), Path(f"/proc/{pid}/net/{name}").open() as table:  # IPv6 may be switched off.
        for fields in map(str.split, islice(table, 1, None)):
            unacknowledged, unread = (int(each, 16) for each in fields[4].split(":"))
            timeout_us = int(fields[12]) * US_PER_CLOCK_TICK if len(fields) > 12 else 0
            ends = *_address_and_port(fields[1]), *_address_and_port(fields[2])
            yield TableRow(int(fields[9]), int(fields[3], 16), *ends, unacknowledged, unread, timeout_us)


@functools.lru_cache(maxsize=4096)
def address_text(packed: bytes) -> str:
    """An IPv4 address reads the same whether its socket is IPv4 or IPv6."""
    address = ip_address(packed)
    return str(getattr(address, "ipv4_mapped", None) or address)


def _address_and_port(field: str) -> tuple[str, int]:
    digits, port = field.split(":")
    words = [int(digits[at : at + 8], 16) for at in range(0, len(digits), 8)]
    return address_text(struct.pack(f"={len(words)}I", *words)), int(port, 16)
