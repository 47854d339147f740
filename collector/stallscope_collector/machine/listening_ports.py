"""The TCP ports on which some processes listen. Their connections and other open files are not recorded."""

import os
import re
import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from ipaddress import ip_address
from itertools import islice, takewhile
from pathlib import Path

import msgspec

from stallscope_collector.machine import Machine

KIND = "listeners"
LISTENING = "0A"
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
        sockets, refusal = dict[str, tuple[Path, set[str]]](), None
        for process in (Path(f"/proc/{pid}") for pid in sorted(pids)):
            try:
                sockets.setdefault(str((process / "ns/net").readlink()), (process, set()))[1].update(_files(process))
            except PermissionError as error:
                refusal = error
            except OSError:
                continue  # It has ended.
        own = str(Path("/proc/self/ns/net").readlink())
        found = [
            Listener(port, _addresses(process, address, namespace != own), namespace != own)
            for namespace, (process, files) in sockets.items()
            for address, port, inode in _listening(process)
            if port in ports and f"socket:[{inode}]" in files
        ]
        if refusal and not found:
            raise refusal
        return found

    return machine.consult(KIND, " ".join(map(str, sorted(pids))), list[Listener], live)


def _files(process: Path) -> Iterator[str]:
    with os.scandir(process / "fd") as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                yield os.readlink(entry)  # noqa: PTH115 - a job may have tens of thousands.


def _listening(process: Path) -> Iterator[tuple[str, int, str]]:
    for name in ("tcp", "tcp6"):
        with suppress(OSError), (process / "net" / name).open() as table:
            # Listeners come first, and the rest is long and slow to read.
            for fields in takewhile(lambda row: row[3] == LISTENING, map(str.split, islice(table, 1, None))):
                words, port = fields[1].split(":")
                packed = b"".join(struct.pack("=I", int(word, 16)) for word in re.findall(".{8}", words))
                yield str(ip_address(packed)), int(port, 16), fields[9]


def _addresses(process: Path, bound: str, isolated: bool) -> list[str]:
    if not ip_address(bound).is_unspecified:
        return [bound]
    if isolated:
        return sorted(set(_LOCAL_ADDRESS.findall((process / "net/fib_trie").read_text())))
    return ["::1" if ":" in bound else "127.0.0.1"]
