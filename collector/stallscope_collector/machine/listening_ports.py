"""The TCP ports on which some processes listen. Their connections and other open files are not recorded."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from ipaddress import ip_address
from itertools import takewhile
from pathlib import Path

import msgspec

from stallscope_collector.machine import Machine, proc_sockets
from stallscope_collector.machine.proc_sockets import TableRow
from stallscope_collector.machine.sock_diag import LISTEN

KIND = "listeners"
_LOCAL_ADDRESS = re.compile(r"([\d.]+)\n\s+/32 host LOCAL")


class Listener(msgspec.Struct):
    port: int
    addresses: list[str]
    """Where it can be reached from within its network namespace."""
    isolated: bool = False
    """That namespace is not the agent's, as in a pod."""


def find(machine: Machine, pids: Collection[int], ports: Collection[int]) -> list[Listener]:
    """Raises PermissionError if none is found and the open files of some process are hidden."""

    def live() -> list[Listener]:
        namespaces, refusal = dict[Path, tuple[int, set[int]]](), None
        for pid in sorted(pids):
            try:
                namespace, held = Path(f"/proc/{pid}/ns/net").readlink(), proc_sockets.held_by(pid)
                namespaces.setdefault(namespace, (pid, set()))[1].update(held.inodes)
            except PermissionError as error:
                refusal = error
            except OSError:
                continue  # It has ended.
        own = Path("/proc/self/ns/net").readlink()
        found = [
            Listener(row.port, _addresses(pid, row.address, namespace != own), namespace != own)
            for namespace, (pid, inodes) in namespaces.items()
            for row in _listening(pid)
            if row.port in ports and row.inode in inodes
        ]
        if refusal and not found:
            raise refusal
        return found

    return machine.consult(KIND, " ".join(map(str, sorted(pids))), list[Listener], live)


def _listening(pid: int) -> Iterator[TableRow]:
    for name in ("tcp", "tcp6"):
        with suppress(OSError):  # Listeners come first, and the rest is long and slow to read.
            yield from takewhile(lambda row: row.state == LISTEN, proc_sockets.tcp_table(pid, name))


def _addresses(pid: int, bound: str, isolated: bool) -> list[str]:
    if not ip_address(bound).is_unspecified:
        return [bound]
    if isolated:
        return sorted(set(_LOCAL_ADDRESS.findall(Path(f"/proc/{pid}/net/fib_trie").read_text())))
    return ["::1" if ":" in bound else "127.0.0.1"]
