"""Decides who may use a loopback port that has no credentials, by the account that owns the client's socket."""

import os
import pwd
import socket
import struct
from collections.abc import Collection
from typing import Any, Protocol

from stallscope_collector.errors import UserError

EVERYONE = "*"
ADVICE = (
    "Ask its administrator for a credential (`stallscope credentials add NAME --role reader`), "
    "or to add your account to `local_accounts` under [correlator.security]"
)

# See sock_diag(7).
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ALL_STATES, _NO_COOKIE = 2**32 - 1, 2**64 - 1
_HEADER = struct.Struct("=IHH8x")
_REQUEST = struct.Struct("=BB2xI4s16s16s4xQ")
_REPLY = struct.Struct("=4x4s56xII")


class Transport(Protocol):
    def get_extra_info(self, name: str) -> Any: ...


class LocalAccounts:
    """Admits root, the account that runs this process, and those that are named."""

    def __init__(self, names: Collection[str] = ()) -> None:
        self._admits_everyone = EVERYONE in names
        self._uids = {0, os.geteuid(), *(_uid(name) for name in names if name != EVERYONE)}

    def why_refused(self, connection: Transport) -> str | None:
        if self._admits_everyone or (uid := peer_uid(connection)) in self._uids:
            return None
        who = "an unknown account" if uid is None else f"the account {account_name(uid)}"
        return f"this correlator has no credentials, so it admits only its own account and root, not {who}. {ADVICE}"


def peer_uid(connection: Transport) -> int | None:
    """The owner of the other end of a TCP connection within this host, or None if the kernel does not know."""
    if not ((client := connection.get_extra_info("peername")) and (server := connection.get_extra_info("sockname"))):
        return None
    family, ports = socket.AF_INET6 if ":" in client[0] else socket.AF_INET, struct.pack("!HH", client[1], server[1])
    addresses = (socket.inet_pton(family, end[0]) for end in (client, server))
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, _ALL_STATES, ports, *addresses, _NO_COOKIE)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST) + request)
            reply = kernel.recv(4096, socket.MSG_DONTWAIT)
    except OSError:
        return None
    if _HEADER.unpack_from(reply)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    found_ports, uid, inode = _REPLY.unpack_from(reply, _HEADER.size)
    # A closed socket has no inode and reads as root's. Without a connection, the kernel answers with a listener.
    return int(uid) if inode and found_ports == ports else None


def account_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:  # As in many containers.
        return f"uid {uid}"


def _uid(name: str) -> int:
    try:
        return pwd.getpwnam(name).pw_uid
    except KeyError:
        raise UserError(f"`local_accounts` in [correlator.security]: this host has no account {name!r}") from None
