"""Asks NCCL's RAS service for a job's status. A job is not trusted, so time and size are limited."""

import errno
import socket
import time
from collections.abc import Collection
from contextlib import suppress
from itertools import takewhile

from stallscope_collector.machine import Machine, namespaces, proc_sockets

KIND = "nccl_ras"
GATHERING_S = 3
"""How long NCCL waits for a rank. It takes up to five seconds more if that rank passes on others' answers."""
DEADLINE_S = 12
GREETING_S = 0.5
ATTEMPTS = 32
LARGEST_ANSWER = 32 * 2**20
LARGEST_JSON = 16 * 2**20  # Without its indentation.
LARGEST_TEXT = 2 * 2**20
LONGEST_LINE = 1024


class _Conversation:
    """One deadline covers it all. A socket's timeout starts again with each byte."""

    def __init__(self, connection: socket.socket, deadline: float) -> None:
        self._connection = connection
        self.deadline = deadline

    def command(self, text: str) -> str:
        self._connection.sendall(f"{text}\n".encode())
        line = b""
        while not line.endswith(b"\n") and len(line) < LONGEST_LINE and (part := self._receive(1)):
            line += part
        return line.decode(errors="replace").strip()

    def status(self) -> str:
        """Most of NCCL's JSON is indentation, which is dropped as it arrives."""
        self._connection.sendall(b"VERBOSE STATUS\n")
        kept, size, is_json = bytearray(), 0, False
        while part := self._receive(2**18):
            is_json = is_json if size else part.startswith(b"{")
            size += len(part)
            kept += part.translate(None, b" \n") if is_json else part
            if size > LARGEST_ANSWER or len(kept) > (LARGEST_JSON if is_json else LARGEST_TEXT):
                raise OSError(errno.EFBIG, "its answer is larger than the limit")
        return kept.decode(errors="replace")

    def _receive(self, most: int) -> bytes:
        with suppress(TimeoutError):
            if (left_s := self.deadline - time.monotonic()) > 0:
                self._connection.settimeout(left_s)
                return self._connection.recv(most)
        raise TimeoutError(errno.ETIMEDOUT, "no answer in time")


def ask(
    machine: Machine, address: str, port: int, pids: Collection[int], namespace_of: int | None, *, old_releases: bool
) -> str:
    """Return the status, as JSON or as text, from one of these processes and no other. Raises OSError."""

    def live() -> str:
        deadline, failure = time.monotonic() + DEADLINE_S, OSError(errno.ETIMEDOUT, "no answer in time")
        # All processes that listen share the port, and the kernel picks one. It may be another job's, or stopped.
        for _ in takewhile(lambda _: time.monotonic() < deadline, range(ATTEMPTS)):
            with _new_socket(address, namespace_of) as connection:
                server = _Conversation(connection, min(deadline, time.monotonic() + GREETING_S))
                try:
                    connection.connect((address, port))
                    greeting = server.command("CLIENT PROTOCOL 2")
                except TimeoutError:
                    continue
                if not _accepted_by(pids, connection):
                    failure = OSError(errno.EADDRINUSE, "another job answers: give each its own NCCL_RAS_ADDR")
                elif greeting.startswith("SERVER PROTOCOL "):
                    server.deadline = deadline
                    return _status(server, old_releases)
                else:
                    raise OSError(errno.EPROTO, "what listens on its port is not NCCL")
        raise failure

    return machine.consult(KIND, f"{address} {port} of {min(pids)}", str, live)


def _new_socket(address: str, namespace_of: int | None) -> socket.socket:
    try:
        connection = namespaces.new_socket(namespace_of, socket.AF_INET6 if ":" in address else socket.AF_INET)
    except PermissionError:
        raise OSError(errno.ENETUNREACH, "it has its own network namespace, which needs CAP_SYS_ADMIN") from None
    connection.settimeout(GREETING_S)
    return connection


def _status(server: _Conversation, old_releases: bool) -> str:
    # Before 2.29, a status request can crash a job in which a rank is missing. NCCL tells its version only within
    # the status, but 2.29 is also the release that added MONITOR. With an unknown group, that command does nothing.
    if not old_releases and "Unknown command" in server.command("MONITOR none"):
        raise OSError(errno.ENOTSUP, "NCCL before 2.29 can crash when asked: see `old_releases`")
    server.command(f"TIMEOUT {GATHERING_S}")
    server.command("SET FORMAT json")  # Before 2.28.7 this is refused, and the status is text.
    return server.status()


def _accepted_by(pids: Collection[int], connection: socket.socket) -> bool:
    """Whether one of the processes holds the other end of the connection."""
    ends = connection.getpeername()[:2], connection.getsockname()[:2]
    rows = (row for name in ("tcp", "tcp6") for row in proc_sockets.tcp_table(min(pids), name))
    inode = next((row.inode for row in rows if ((row.address, row.port), (row.peer, row.peer_port)) == ends), None)
    for pid in pids:
        with suppress(OSError):
            if inode in proc_sockets.held_by(pid).inodes:
                return True
    return False
