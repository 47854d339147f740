"""Lets slow work change the store from another thread, without holding up the writer.

The work edits a copy of the manifest. Its edits are then merged into whatever has been published meanwhile.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.writer import READERS_GRACE_S, Change, Store


class OutdatedError(Exception):
    """The writer has changed something that the work changed too. Nothing was published, and it can be tried again."""


class BackgroundStore(Store):
    def __init__(self, store: Store) -> None:
        self.folder, self.lock, self._store = store.folder, store.lock, store

    @property
    def manifest(self) -> Manifest:  # type: ignore[override]
        return self._store.manifest

    @contextmanager
    def change(self) -> Iterator[Change]:
        base = self.manifest
        own, is_complete = Change(self.folder, base.draft()), False
        try:
            yield own
            is_complete = True
        finally:
            if own.written or own.manifest != base:
                with self._store.change() as change:
                    change.written |= own.written  # Those that it does not come to list are deleted.
                    if is_complete:
                        _merge(base, own.manifest, change.manifest)

    def sweep(self, grace_s: float = READERS_GRACE_S) -> None:
        self._store.sweep(grace_s)


def _merge(base: Manifest, edited: Manifest, current: Manifest) -> None:
    if current.final_until < base.final_until:  # The work may rest on results that have been withdrawn.
        raise OutdatedError("states")
    for name in Manifest.__struct_fields__:
        old, new, now = (getattr(each, name) for each in (base, edited, current))
        if new == old:
            continue
        if isinstance(old, list):
            setattr(current, name, _merged_list(old, new, now))
        elif isinstance(old, dict):
            setattr(current, name, _merged_dict(old, new, now))
        elif now in (old, new):
            setattr(current, name, new)
        else:
            raise OutdatedError(name)


def _merged_list(old: list[Any], new: list[Any], now: list[Any]) -> list[Any]:
    before = set(old)
    removed = before.difference(new)
    if not removed.issubset(now):
        raise OutdatedError("files")
    return [*(each for each in now if each not in removed), *(each for each in new if each not in before)]


def _merged_dict(old: dict[Any, Any], new: dict[Any, Any], now: dict[Any, Any]) -> dict[Any, Any]:
    """An entry that the writer has removed stays removed."""
    changed = {
        key for key in old.keys() | new.keys() if old.get(key) != new.get(key) and (key in now or key not in old)
    }
    if any(now.get(key) != old.get(key) for key in changed):
        raise OutdatedError("entries")
    return {key: value for key, value in now.items() if key not in changed} | {
        key: new[key] for key in changed & new.keys()
    }
