"""Deletes files that a crash left outside the manifest. It works in small steps, so that it does not delay a start."""

import os
import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import STAGED, STATES, TABLES, Manifest

FILES_AT_ONCE = 5000
ABANDONED_AFTER_S = 7 * 86_400


class OrphanFiles:
    def __init__(self, opened: Snapshot) -> None:
        self._folder = opened.folder
        # By the file system's clock. What is written from now on may be on its way into the manifest.
        (lock := opened.folder / "lock").touch()
        self._opened_ns = lock.stat().st_mtime_ns
        self._unsearched = [*(opened.folder / TABLES).glob("*/"), *opened.folder.glob(f"{STATES}/")]
        self._areas = list((opened.folder / STAGED).glob("*/"))

    def delete_some(self, manifest: Manifest, keep: Container[str]) -> None:
        while self._areas:
            self._delete_if_abandoned(self._areas.pop())
        checked = 0
        while self._unsearched and checked < FILES_AT_ONCE:
            folder = self._unsearched.pop()
            listed = {file.path for file in manifest.files.of(folder.name) if manifest.is_local(file)}
            listed |= {*manifest.states.values(), *(index.path for index in manifest.indexes)}
            inside = folder.relative_to(self._folder)
            for entry in list(os.scandir(folder)):
                checked += 1
                path = f"{inside}/{entry.name}"
                if path not in listed and path not in keep and self._is_old(entry):
                    (self._folder / path).unlink()

    def _delete_if_abandoned(self, area: Path) -> None:
        with suppress(FileNotFoundError):
            if area.stat().st_mtime < self._opened_ns / 1e9 - ABANDONED_AFTER_S:
                shutil.rmtree(area)

    def _is_old(self, entry: os.DirEntry[str]) -> bool:
        return entry.is_file() and entry.stat().st_mtime_ns < self._opened_ns
