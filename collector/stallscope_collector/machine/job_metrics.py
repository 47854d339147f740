"""Reads a job's metrics file or page. Size and time are limited, and only known metrics are recorded."""

import errno
import http.client
import io
import os
import socket
import stat
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import cast

from stallscope_collector.machine import Machine

FILES = "job_files"
PAGES = "job_pages"
LARGEST_TEXT = 2 * 2**20
LARGEST_KEPT = 128 * 2**10
DEADLINE_S = 2
Wanted = Callable[[str], object]


def read_file(machine: Machine, path: str, owner: int, wanted: Wanted) -> str:
    """Raises OSError unless it is the owner's own plain file: the agent may be able to read more than the job can."""

    def live() -> str:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)  # This opens no FIFO, device or link's target.
        try:
            found = os.fstat(descriptor)
            if not stat.S_ISREG(found.st_mode) or found.st_nlink > 1:
                raise OSError(errno.EINVAL, "it must be a plain file, not a link")
            if found.st_uid != owner:
                raise OSError(errno.EPERM, "it must belong to the job's user")
            # Without O_NONBLOCK, the job could hold this up with a lease.
            with os.fdopen(os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                return _kept(_capped(file.read(LARGEST_TEXT + 1)), wanted)
        finally:
            os.close(descriptor)

    return machine.consult(FILES, f"{path} of user {owner}", str, live)


def fetch_page(machine: Machine, address: str, port: int, wanted: Wanted) -> str:
    """Get `/metrics`, following no redirect. Raises OSError."""
    host = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"

    def live() -> str:
        try:
            received = _exchange(address, port, f"GET /metrics HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n")
            reply = http.client.HTTPResponse(cast(socket.socket, SimpleNamespace(makefile=lambda _: received)))
            reply.begin()
            page = reply.read()
        except TimeoutError:
            raise OSError(errno.ETIMEDOUT, f"no answer in {DEADLINE_S} s") from None
        except (http.client.HTTPException, ValueError, OverflowError):
            raise OSError(errno.EPROTO, "the answer is cut off or is not HTTP") from None
        if reply.status != http.HTTPStatus.OK:
            raise OSError(errno.EPROTO, f"HTTP {reply.status}")
        return _kept(page, wanted)

    return machine.consult(PAGES, host, str, live)


def _exchange(address: str, port: int, request: str) -> io.BytesIO:
    """One deadline covers it all. An HTTP client's timeout starts again with each byte."""
    deadline, received = time.monotonic() + DEADLINE_S, b""
    with socket.create_connection((address, port), DEADLINE_S) as connection:
        connection.sendall(request.encode())
        while (left_s := deadline - time.monotonic()) > 0:
            connection.settimeout(left_s)
            if not (part := connection.recv(2**18)):
                return io.BytesIO(received)
            received = _capped(received + part)
    raise TimeoutError


def _capped(data: bytes) -> bytes:
    if len(data) > LARGEST_TEXT:
        raise OSError(errno.EFBIG, f"larger than the limit of {LARGEST_TEXT} bytes")
    return data


def _kept(data: bytes, wanted: Wanted) -> str:
    kept = "".join(filter(wanted, io.StringIO(data.decode("utf-8-sig", errors="replace"))))
    if len(kept) > LARGEST_KEPT:
        raise OSError(errno.EFBIG, f"its progress metrics take more than the limit of {LARGEST_KEPT} characters")
    return kept
