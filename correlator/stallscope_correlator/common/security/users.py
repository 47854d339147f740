"""Looks up users by token or password, and reloads the users file when it changes."""

import hmac
import logging
import math
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_collector.file_watch import FileWatch
from stallscope_correlator.common.node_names import prefixes, without_domain
from stallscope_correlator.common.security import users_file
from stallscope_correlator.common.security.scram import ITERATIONS, SALT_BYTES, Verifier
from stallscope_correlator.common.security.user import PEOPLE, READING, Role, User, digest

READ_AGAIN_S = 5
"""A read may fail for a passing reason, such as a lack of descriptors, that leaves the file as it is."""

log = logging.getLogger(__name__)


class Users:
    """While the file cannot be read, nobody is admitted, because the edit may have removed a user."""

    def __init__(
        self, path: Path, note: Callable[[str], None] = log.info, monotonic: Callable[[], float] = time.monotonic
    ) -> None:
        self._path = path
        self._note = note
        self._monotonic = monotonic
        self._read_again_at = math.inf
        self._secret = secrets.token_bytes()
        self._watch = FileWatch(path)
        self._watch.changed()
        self._last_read = users_file.read(path)
        self._admit(self._last_read)

    def named(self, name: str) -> User | None:
        self.follow()
        return self._users.get(name)

    def with_token(self, token: str) -> User | None:
        """The look-up need not take constant time: its timing can reveal only digests, and no token."""
        self.follow()
        return self._by_digest.get(digest(token))

    def with_password(self, name: str, password: str) -> User | None:
        if (user := self.with_token(password)) and user.name == name:
            return user
        matches = any(each.matches(password) for each in self.verifiers(name, PEOPLE))
        return self._users.get(name) if matches else None

    def verifiers(self, name: str, roles: tuple[Role, ...] = READING) -> tuple[Verifier, ...]:
        """An unknown user gets a verifier that matches nothing, with a fixed salt, so that logins reveal no names."""
        if (user := self.named(name)) and user.role in roles and user.verifiers:
            return user.verifiers
        salt = hmac.digest(self._secret, name.encode(), "sha256")[:SALT_BYTES]
        return (Verifier(ITERATIONS, salt, secrets.token_bytes(32), secrets.token_bytes(32)),)

    def belongs_to_another(self, node: str, user: User) -> bool:
        """Whether another writer's name fits the node better than the user's does. The longest prefix fits best."""
        writers = self._writers.get(without_domain(node), set())
        closest = next(({name} for name in reversed(prefixes(node)) if name in writers), writers)
        return bool(closest) and user.name.lower() not in closest

    def follow(self) -> None:
        if not (changed := self._watch.changed()) and self._monotonic() < self._read_again_at:
            return
        try:
            users = users_file.read(self._path)
        except UserError as error:
            if changed:
                log.error("nobody is admitted: %s", error)
            self._read_again_at = self._monotonic() + READ_AGAIN_S
            self._admit({})
            return
        for change in _changes(self._last_read, users):
            self._note(f"{self._path}: {change}")
        self._last_read, self._read_again_at = users, math.inf
        self._admit(users)

    def _admit(self, users: dict[str, User]) -> None:
        self._users = users
        self._by_digest = {each: user for user in users.values() for each in user.digests}
        self._writers: dict[str, set[str]] = {}
        for user in users.values():
            if user.role == "writer":
                self._writers.setdefault(without_domain(user.name), set()).add(user.name.lower())


def _changes(before: dict[str, User], after: dict[str, User]) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for name in before.keys() | after.keys():
        if (old := before.get(name)) != (new := after.get(name)):
            alike.setdefault(_change(old, new), []).append(name)
    return (f"{hostlist.compress(names)} {change}" for change, names in sorted(alike.items()))


def _change(old: User | None, new: User | None) -> str:
    if new is None:
        return "removed"
    if old is None:
        return f"added with {new.rights}"
    return "has other secrets" if old.rights == new.rights else f"now has {new.rights}"
