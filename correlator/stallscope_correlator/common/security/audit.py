"""Writes the audit log. Anyone can cause refusals, so those are limited in rate and size, and have their own file."""

import logging
import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from stallscope_correlator.common.security import secret_files
from stallscope_correlator.common.security.local_accounts import account_name

FOLDER, ACTIONS, REFUSALS = "audit", "actions.jsonl", "refusals.jsonl"
LARGEST_FILE = 8 * 2**20
LONGEST_REFUSAL, LONGEST_ACTION = 500, 20_000
WINDOW_S, MOST_IN_A_WINDOW = 60, 100

_Refusal = tuple[str | None, str | None, str]
_OTHERS: _Refusal = (None, None, f"other refusals, past {MOST_IN_A_WINDOW} different ones in {WINDOW_S} s")

log = logging.getLogger(__name__)


class AuditEntry(msgspec.Struct):
    time: datetime
    who: str | None
    address: str | None
    what: str
    count: int = 1


class AuditLog:
    """Writes to the process's log, and to `folder` if there is one."""

    def __init__(self, folder: Path | None, now: Callable[[], float] = time.time, largest: int = LARGEST_FILE) -> None:
        self.folder = folder
        self.refusals = 0
        self._now = now
        self._largest = largest
        self._repeats: Counter[_Refusal] = Counter()

    def action(self, what: str, who: str | None = None, address: str | None = None) -> None:
        log.info("audit: %s", f"{who} at {address}: {what!r}" if who else what)
        self._write(ACTIONS, AuditEntry(_second(self._now()), who, address, what[:LONGEST_ACTION]))

    def refusal(self, who: str | None, address: str | None, what: str) -> None:
        self.refusals += 1
        refusal = who, address, what[:LONGEST_REFUSAL]
        if refusal in self._repeats:
            self._repeats[refusal] += 1
        elif len(self._repeats) < MOST_IN_A_WINDOW:
            self._repeats[refusal] = 0
            self._write_refusal(*refusal, count=1)
        else:
            self._repeats[_OTHERS] += 1

    def end_window(self) -> None:
        """Call it every `WINDOW_S`."""
        for refusal, count in (+self._repeats).items():
            self._write_refusal(*refusal, count=count)
        self._repeats.clear()

    def _write_refusal(self, who: str | None, address: str | None, what: str, count: int) -> None:
        log.warning(
            "refused %s at %s%s: %r", who or "an unknown client", address, f" {count} times" * (count > 1), what
        )
        self._write(REFUSALS, AuditEntry(_second(self._now()), who, address, what, count))

    def _write(self, name: str, entry: AuditEntry) -> None:
        if self.folder:
            _append(self.folder / name, entry, self._largest)


def record_command(folder: Path, what: str) -> None:
    """Note what the account that runs this process has done."""
    _append(folder / ACTIONS, AuditEntry(_second(time.time()), account(), None, what[:LONGEST_ACTION]), LARGEST_FILE)


def record_change(data: Path, what: str) -> None:
    """Note a command that has changed the data directory."""
    record_command(data / FOLDER, what)


def newest(paths: list[Path], most: int) -> list[AuditEntry]:
    """The oldest first. A line that was cut by a crash is skipped, as is a file that this account may not read."""
    entries = []
    for path in [*map(_previous, paths), *paths]:
        with suppress(FileNotFoundError, PermissionError):
            for line in path.read_bytes().splitlines()[-most:]:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    entries.append(msgspec.json.decode(line, type=AuditEntry))
    return sorted(entries, key=lambda entry: entry.time)[-most:]


def _append(path: Path, entry: AuditEntry, largest: int) -> None:
    """A full disk must not stop a revocation, nor turn a refusal into a crash."""
    entry.what = entry.what.encode(errors="replace").decode()
    line = msgspec.json.encode(entry) + b"\n"
    try:
        if not path.parent.is_dir():
            secret_files.make_shared_folder(path.parent)
        if path.exists() and path.stat().st_size + len(line) > largest:
            path.replace(_previous(path))
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o600)) as file:
            if not file.tell():
                secret_files.share(file.fileno(), path.parent, path.parent.stat().st_mode & 0o660)
            file.write(line)
    except OSError as error:
        log.error("cannot write the audit log %s: %s", path, error.strerror)


def _previous(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")


def _second(moment: float) -> datetime:
    return datetime.fromtimestamp(int(moment), UTC)


def account() -> str:
    name = account_name(os.getuid())
    return f"{person} as {name}" if (person := os.environ.get("SUDO_USER")) else name
