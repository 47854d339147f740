"""Reads and edits the users file: a line for each user. Empty lines and those that begin with `#` are skipped."""

import fcntl
import os
import re
import secrets
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_correlator.common.security import secret_files
from stallscope_correlator.common.security.scram import SALT_BYTES, Verifier
from stallscope_correlator.common.security.user import PEOPLE, READING, Role, User

_NAME = re.compile(r"\w[\w.@-]*")


def read(path: Path) -> dict[str, User]:
    users: dict[str, User] = {}
    for number, line in enumerate(_lines(path), start=1):
        if (name := _name(line)) is None:
            continue
        if name in users:
            raise UserError(f"{path}, line {number}: this user is listed twice")
        try:
            users[name] = User.parse(name, line.partition(":")[2])
        except (ValueError, UserError):  # Their messages might quote a password.
            expected = "NAME:VERIFIER, as `stallscope credentials` writes"
            raise UserError(f"{path}, line {number}: expected {expected}") from None
    return users


@contextmanager
def editing(path: Path, *, shared: bool = False) -> Iterator[dict[str, User]]:
    """Change the users in place, one editor at a time. Comments stay, and an error changes nothing."""
    folder = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        lines, users = (_lines(path), read(path)) if path.exists() else ([], {})
        yield users
        unwritten = dict(users)
        kept = [line if (name := _name(line)) is None else unwritten.pop(name, None) for line in lines]
        text = "".join(f"{line}\n" for line in (*kept, *unwritten.values()) if line is not None)
        secret_files.replace(path, text.encode(), shared=shared)
    finally:
        os.close(folder)


def check_name(name: str, role: Role) -> None:
    longest = 63 if role in READING else 200  # PostgreSQL's limit, and room in a file's name.
    if len(name) > longest or not _NAME.fullmatch(name):
        raise UserError(
            f"a user's name has up to {longest} letters, digits and `_.@-`, and begins with a letter or digit: "
            f"{name[:80]!r} does not"
        )


def set_password(path: Path, name: str, password: str, *, shared: bool = False) -> None:
    """The password replaces the user's tokens too. A new user is a reader."""
    check_name(name, "reader")
    if not password:
        raise UserError("the password is empty")
    if not (password.isprintable() and unicodedata.is_normalized("NFKC", password)):
        raise UserError("the password has an invisible or composite character, which drivers do not all send alike")
    with editing(path, shared=shared) as users:
        if (user := users.get(name, User(name))).role not in PEOPLE:
            raise UserError(f"{name} is a {user.role}, which has a token and no password")
        users[name] = replace(user, digests=(), verifiers=(Verifier.of(password, secrets.token_bytes(SALT_BYTES)),))


def revoke(path: Path, names: Iterable[str], *, only_old: bool = False) -> None:
    with editing(path) as users:
        for name in known(path, users, names):
            if only_old:
                users[name] = users[name].without_old_secrets()
            else:
                del users[name]


def known(place: object, users: Iterable[str], names: Iterable[str]) -> set[str]:
    """The names, after checking that each is one of the users."""
    if unknown := (wanted := set(names)).difference(users):
        raise UserError(f"{place} does not have {hostlist.compress(unknown)[:200]}, so nothing was changed")
    return wanted


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read the users in {path}: {error}") from None


def _name(line: str) -> str | None:
    return None if line.lstrip()[:1] in ("", "#") else line.partition(":")[0].strip()
