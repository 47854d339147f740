"""Writes files so that they survive a crash, and so that other accounts cannot read them."""

import fcntl
import logging
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stallscope_collector.errors import UserError

UNFINISHED = ".unfinished"
FOLDER_MODE, FILE_MODE = 0o770, 0o660
"""The umask decides about the group."""

log = logging.getLogger(__name__)


class InUseError(UserError):
    """Another process writes to the folder."""


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path, mode: int = FOLDER_MODE) -> None:
    """Missing parents get the usual mode, because they may not be stallscope's alone."""
    if not folder.is_dir():
        make_folder(folder.parent, 0o777)
        folder.mkdir(mode, exist_ok=True)
        sync(folder.parent)


def make_private(path: Path) -> None:
    """Take all access from other accounts. The group's stays. A sticky folder, such as /tmp, is everyone's."""
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode & stat.S_IRWXO:
        if mode & stat.S_ISVTX or os.geteuid() not in (0, path.stat().st_uid):
            log.warning("%s stays open to other accounts, because it is shared. New files in it are private", path)
        else:
            path.chmod(mode & ~stat.S_IRWXO)


def write_atomically(path: Path, content: bytes) -> None:
    unfinished = path.with_name(path.name + UNFINISHED)
    try:
        with open(unfinished, "wb", opener=lambda name, flags: os.open(name, flags, FILE_MODE)) as file:
            file.write(content)
        sync(unfinished)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    sync(path.parent)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Create the folder if need be, make it private, and be its only writer. The lock ends with the process."""
    make_folder(folder)
    make_private(folder)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUseError(f"{folder} is in use by another stallscope process") from None
        yield
