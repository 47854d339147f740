"""Writes files that hold secrets, which are never open to others even for a moment."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from stallscope_collector import disk


def replace(path: Path, content: bytes, *, shared: bool = False) -> None:
    """An old file keeps its owner and mode. A new one is private, or `shared` with its folder's owner and group."""
    path = path.resolve()
    with NamedTemporaryFile(dir=path.parent, prefix=f"{path.name}.", delete=False) as draft:
        try:
            draft.write(content)
            draft.flush()
            if path.exists():
                before = path.stat()
                os.fchown(draft.fileno(), before.st_uid, before.st_gid)
                os.fchmod(draft.fileno(), before.st_mode)
            elif shared:
                share(draft.fileno(), path.parent, 0o640)
            os.fsync(draft.fileno())
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    disk.sync(path.parent)


def share(descriptor: int, folder: Path, mode: int) -> None:
    """Give a file the folder's owner and group, so that the correlator can use what root made there."""
    owners = folder.stat()
    with suppress(PermissionError):
        os.fchown(descriptor, owners.st_uid if os.geteuid() == 0 else -1, owners.st_gid)
        os.fchmod(descriptor, mode)


def make_shared_folder(folder: Path) -> None:
    """It gets its parent's owner, group and mode, but is closed to other accounts."""
    folder.mkdir(0o700, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        share(descriptor, folder.parent, folder.parent.stat().st_mode & 0o770)
    finally:
        os.close(descriptor)
