"""Backs up and restores a data directory, also while it is in use. A backup is itself a data directory."""

import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stallscope_collector import disk
from stallscope_collector.errors import UserError
from stallscope_correlator.store import damage, inbox, manifest
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.manifest import Manifest

COPIED_FIRST = "log", inbox.FOLDER
"""Data moves from these folders into the manifest. Copying them before the manifest therefore misses nothing."""
IN_MANIFEST = manifest.NAME, manifest.TABLES, manifest.STATES
EXCLUDED = "lock", "lost+found", "spool", "staged", "bucket.json", damage.FOLDER

Track = Callable[[list[str]], Iterable[str]]
"""Wraps a list of paths, to show a progress bar while they are copied."""


class Copied(NamedTuple):
    files: int
    bytes: int
    faulty: list[str]
    """The paths that were damaged or missing in the source."""


def copy(source: Path, target: Path, earlier: Path | None = None, track: Track = iter) -> Copied:
    """Files that an `earlier` copy holds intact become hard links to it. The manifest comes last."""
    for folder in filter(None, (source, earlier)):
        damage.check_is_local(folder)
    _check_target(source, target, earlier)
    if not target.exists():
        target.mkdir(parents=True)
        target.chmod(source.stat().st_mode & ~(stat.S_IRWXO | stat.S_ISVTX))
    with disk.exclusive(target):
        copier = _Copier(source, target, earlier, track)
        while (copied := copier.attempt()) is None:
            pass
        paths = [path for path in target.rglob("*") if path.is_file() and path.name != "lock"]
        for path in (*paths, *target.glob("**/")):
            disk.sync(path)
        disk.write_atomically(target / manifest.NAME, copied)
    return Copied(len(paths), sum(path.stat().st_size for path in paths), copier.faulty)


def _check_target(source: Path, target: Path, earlier: Path | None) -> None:
    if target.resolve().is_relative_to(source.resolve()):
        raise UserError(f"{target} lies inside {source}; choose a folder outside it")
    if target.exists() and any(path.name != "lost+found" for path in target.iterdir()):
        raise UserError(f"{target} is not empty, and nothing is ever overwritten; choose a new folder")
    nearest = next(folder for folder in (target, *target.absolute().parents) if folder.exists())
    if earlier and earlier.stat().st_dev != nearest.stat().st_dev:
        raise UserError(f"{earlier} is on another file system than {target}, so its files cannot be linked")


class _Copier:
    def __init__(self, source: Path, target: Path, earlier: Path | None, track: Track) -> None:
        self._source = source
        self._target = target
        self._earlier = earlier
        self._track = track
        self._intact: set[str] = set()
        self._written: set[str] = set()
        self.faulty: list[str] = []

    def attempt(self) -> bytes | None:
        """Copy the current manifest's files and return it, or None if the writer deleted one of them meanwhile.

        Listed files never change, so each attempt has only the newest to copy.
        """
        unlisted = {path for path in self._unlisted() if self._copy(path)}
        content = (self._source / manifest.NAME).read_bytes()
        listed = manifest.decode(content, str(self._source))
        listed.folder = str(self._source)
        files, paths = _local(listed), listed.paths(evicted=False)
        missing = self._track(sorted(paths - self._intact))
        self._intact |= {path for path in missing if self._copy_listed(path, files.get(path))}
        self.faulty = sorted(paths - self._intact)
        if self.faulty and not manifest.read(self._source).paths(evicted=False).issuperset(self.faulty):
            return None
        for path in self._written - unlisted - paths:
            (self._target / path).unlink(missing_ok=True)
        return content

    def _unlisted(self) -> Iterator[str]:
        names = sorted({path.name for path in self._source.iterdir()} - {*COPIED_FIRST, *IN_MANIFEST, *EXCLUDED})
        for top in (self._source / name for name in (*COPIED_FIRST, *names)):
            found = [top]
            with suppress(FileNotFoundError):
                found += top.rglob("*")
            finished = (path for path in found if path.is_file() and path.suffix != disk.UNFINISHED)
            inside = (path.relative_to(self._source) for path in finished)
            yield from (str(path) for path in inside if not any(map(path.is_relative_to, EXCLUDED)))

    def _copy_listed(self, path: str, file: DataFile | None) -> bool:
        if self._earlier and file and damage.is_intact(self._earlier, file):
            self._prepared(path).hardlink_to(self._earlier / path)
            return True
        return self._copy(path) and (file is None or damage.is_intact(self._target, file))

    def _copy(self, path: str) -> bool:
        with suppress(FileNotFoundError):
            shutil.copy2(self._source / path, self._prepared(path))
            return True
        return False

    def _prepared(self, path: str) -> Path:
        self._written.add(path)
        (self._target / path).parent.mkdir(parents=True, exist_ok=True)
        return self._target / path


def _local(listed: Manifest) -> dict[str, DataFile]:
    return {file.path: file for file in listed.files if listed.is_local(file)}
