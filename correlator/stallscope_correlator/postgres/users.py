"""The users file: a line `NAME:VERIFIER` for each user. Empty lines and those that begin with `#` are skipped."""

import hmac
import logging
import os
import re
import secrets
import unicodedata
from pathlib import Path
from tempfile import NamedTemporaryFile

from stallscope_collector.errors import UserError
from stallscope_correlator.postgres.scram import ITERATIONS, SALT_BYTES, Verifier

_NAME = re.compile(r"\w[\w.@-]{0,62}")

log = logging.getLogger(__name__)


class Users:
    """Follows the file. While that cannot be read nobody is a user, because the edit may have been a removal."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._version = self._current_version()
        self._verifiers = read(path)
        self._secret = secrets.token_bytes()

    def verifier(self, name: str) -> Verifier | None:
        if (version := self._current_version()) != self._version:
            self._version, self._verifiers = version, {}
            try:
                self._verifiers = read(self._path)
            except UserError as error:
                log.error("nobody can use the SQL port: %s", error)
        return self._verifiers.get(name)

    def decoy(self, name: str) -> Verifier:
        """Matches no password, and has a steady salt like a real user's, so that a login does not reveal names."""
        salt = hmac.digest(self._secret, name.encode(), "sha256")[:SALT_BYTES]
        return Verifier(ITERATIONS, salt, secrets.token_bytes(32), secrets.token_bytes(32))

    def _current_version(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_ctime_ns, status.st_size


def read(path: Path) -> dict[str, Verifier]:
    verifiers: dict[str, Verifier] = {}
    for number, line in enumerate(_lines(path), start=1):
        name, verifier = _entry(line)
        if not line.strip() or name.startswith("#"):
            continue
        if name in verifiers:
            raise UserError(f"{path}, line {number}: this user is listed twice")
        try:
            verifiers[name] = Verifier.parse(verifier)
        except ValueError:
            raise UserError(f"{path}, line {number}: expected NAME:VERIFIER, as `stallscope sql-user` writes") from None
    return verifiers


def set_password(path: Path, name: str, password: str) -> None:
    if not _NAME.fullmatch(name):
        raise UserError("a user's name has up to 63 letters, digits and `_.@-`, and begins with a letter or digit")
    if not password:
        raise UserError("the password is empty")
    if not (password.isprintable() and unicodedata.is_normalized("NFKC", password)):
        raise UserError("the password has an invisible or composite character, which drivers do not all send alike")
    others = _without(path, name) if path.exists() else []
    _replace(path, [*others, f"{name}:{Verifier.of(password, secrets.token_bytes(SALT_BYTES))}"])


def remove(path: Path, name: str) -> None:
    if name not in read(path):
        raise UserError(f"{path} has no user {name!r}")
    _replace(path, _without(path, name))


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read the users in {path}: {error}") from None


def _entry(line: str) -> tuple[str, str]:
    name, _, verifier = line.partition(":")
    return name.strip(), verifier.strip()


def _without(path: Path, name: str) -> list[str]:
    read(path)  # A file that is something else is left alone.
    return [line for line in _lines(path) if _entry(line)[0] != name]


def _replace(path: Path, lines: list[str]) -> None:
    """A new file is private. An old one keeps its owner and mode, so that the correlator can still read it."""
    path = path.resolve()
    with NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, prefix=f"{path.name}.", delete=False) as draft:
        try:
            draft.writelines(f"{line}\n" for line in lines)
            draft.flush()
            if path.exists():
                before = path.stat()
                os.fchown(draft.fileno(), before.st_uid, before.st_gid)
                os.fchmod(draft.fileno(), before.st_mode)
            os.fsync(draft.fileno())
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
