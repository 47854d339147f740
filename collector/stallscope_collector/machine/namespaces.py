"""Makes a socket in another process's network namespace, such as a pod's."""

import ctypes
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLONE_NEWNET = 0x40000000


def new_socket(pid: int | None, family: int, kind: int = socket.SOCK_STREAM, protocol: int = 0) -> socket.socket:
    """Without `pid`, it is in the agent's own. Otherwise this raises PermissionError without CAP_SYS_ADMIN."""
    if pid is None:
        return socket.socket(family, kind, protocol)

    def enter_and_create() -> socket.socket:
        with Path(f"/proc/{pid}/ns/net").open("rb") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return socket.socket(family, kind, protocol)

    # The thread ends at once, so that nothing else of the agent ever runs in a job's namespace.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(enter_and_create).result()
