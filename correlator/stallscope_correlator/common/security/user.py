"""A user of HTTP and SQL, and its line: `NAME:SECRET... [role=ROLE] [nodes=LIST] [targets=LIST] [teams=LIST]`."""

import hashlib
import re
import secrets
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal, Self, get_args

from stallscope_collector import hostlist
from stallscope_correlator.common.node_names import prefixes
from stallscope_correlator.common.security.scram import SALT_BYTES, Verifier

Role = Literal["writer", "owner", "reader", "responder", "admin", "proxy"]
ROLES: tuple[Role, ...] = get_args(Role)
RESPONDING: tuple[Role, ...] = ("responder", "admin")
READING: tuple[Role, ...] = ("reader", *RESPONDING)
"""Those who see all data, and may use SQL."""
PEOPLE: tuple[Role, ...] = ("owner", *READING)
"""Those who may open pages, and may have a password."""

_DIGEST = re.compile(r"SHA-256\$([0-9a-f]{64})", re.IGNORECASE)


def digest(token: str) -> bytes:
    """A token is random, so a slow hash would protect nothing."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


class HostPatterns:
    """A host list in which `*` stands for any text. It also holds its names with any domain, in any letter case."""

    def __init__(self, hosts: str) -> None:
        self._names = frozenset(hostlist.expand(hosts.lower()))
        self._patterns = [name for name in self._names if "*" in name]

    def __contains__(self, name: str) -> bool:
        forms = prefixes(name)
        return not self._names.isdisjoint(forms) or any(
            fnmatchcase(form, pattern) for pattern in self._patterns for form in forms
        )


@dataclass(frozen=True)
class User:
    name: str
    role: Role = "reader"
    digests: tuple[bytes, ...] = ()
    """Of its tokens, the newest last."""
    verifiers: tuple[Verifier, ...] = ()
    """Of its password or tokens, for SQL. They share a salt, which is sent before the client says which it has."""
    nodes: str = ""
    targets: str = ""
    teams: str = ""
    """Separated by commas. An `owner` sees their jobs, as well as its own."""

    @cached_property
    def allowed_nodes(self) -> HostPatterns:
        return HostPatterns(f"{self.name},{self.nodes}")

    @cached_property
    def allowed_targets(self) -> HostPatterns:
        return HostPatterns(f"{self.name},{self.targets}")

    def with_token(self, token: str) -> Self:
        salt = self.verifiers[-1].salt if self.verifiers else secrets.token_bytes(SALT_BYTES)
        for_sql = (Verifier.of(token, salt),) if self.role in READING else ()
        return replace(self, digests=(*self.digests, digest(token)), verifiers=self.verifiers + for_sql)

    def without_old_secrets(self) -> Self:
        # An owner's tokens have no verifier, so its verifier is a password from before them.
        keeps_verifier = self.role in READING or not self.digests
        return replace(self, digests=self.digests[-1:], verifiers=self.verifiers[-1:] if keeps_verifier else ())

    @classmethod
    def parse(cls, name: str, text: str) -> Self:
        """Raises ValueError, or UserError for a host list."""
        digests, verifiers, given = [], [], dict[str, str]()
        for word in text.split():
            key, _, value = word.partition("=")
            if (key := key.lower()) in ("role", "nodes", "targets", "teams") and key not in given:
                given[key] = value
            elif found := _DIGEST.fullmatch(word):
                digests.append(bytes.fromhex(found[1]))
            else:
                verifiers.append(Verifier.parse(word))
        role = next((role for role in ROLES if role == given.get("role", "reader").lower()), None)
        if role is None or not (digests or verifiers):
            raise ValueError("not a user")
        nodes, targets = given.get("nodes", ""), given.get("targets", "")
        for hosts in nodes, targets:
            hostlist.expand(hosts)
        return cls(name, role, tuple(digests), tuple(verifiers), nodes, targets, given.get("teams", ""))

    @property
    def rights(self) -> str:
        stated = {"role": self.role, "nodes": self.nodes, "targets": self.targets, "teams": self.teams}
        return " ".join(f"{key}={value}" for key, value in stated.items() if value)

    def __str__(self) -> str:
        words = *map(str, self.verifiers), *(f"SHA-256${each.hex()}" for each in self.digests), self.rights
        return f"{self.name}:{' '.join(word for word in words if word != 'role=reader')}"
