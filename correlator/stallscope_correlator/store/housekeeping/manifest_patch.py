"""A task's changes to the list of files. The writer applies them only if the task's inputs are unchanged."""

from collections.abc import Callable, Collection

import msgspec
from msgspec.structs import replace

from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.listing import Listing
from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.writer import Change


class ManifestPatch(msgspec.Struct, frozen=True):
    removed: list[DataFile]
    staged: list[DataFile]
    restaged: list[DataFile]
    """Files that stay, with another `stage`."""
    known: dict[str, set[str]]
    """The loose files of each table that the task added sums to. One that it did not see may hold the same sums."""

    def applies_to(self, manifest: Manifest) -> bool:
        unseen = (file for file in manifest.loose if file.path not in self.known.get(file.table, [file.path]))
        return all(_listed(manifest, file) for file in self.removed) and not any(unseen)

    def apply(self, change: Change, adopt: Callable[[DataFile], None]) -> None:
        files, stages = change.manifest.files, {file.path: file.stage for file in self.restaged}
        for file in filter(None, [_listed(change.manifest, file) for file in self.removed]):
            files.remove(file)
            if file.path in stages:
                files.append(replace(file, stage=stages[file.path]))
        for file in self.staged:
            adopt(file)


def between(before: Manifest, after: Manifest, sums: Collection[str], unchanged: Collection[str] = ()) -> ManifestPatch:
    """`sums` are the tables in which a row must not be made twice, and `unchanged` those that must gain none."""
    removed, added = _only_in(before, after), _only_in(after, before)
    old = {file.path for file in removed}
    summed = {file.table for file in (*removed, *added) if file.table in sums} | {*unchanged}
    return ManifestPatch(
        removed,
        staged=[file for file in added if file.path not in old],
        restaged=[file for file in added if file.path in old],
        known={table: {file.path for file in before.loose if file.table == table} for table in summed},
    )


def _only_in(one: Manifest, other: Manifest) -> list[DataFile]:
    """Indexes that the two share are not read."""
    shared = set(one.indexes) & set(other.indexes)

    def unshared(manifest: Manifest) -> Listing:
        return Listing(manifest.loose, [each for each in manifest.indexes if each not in shared], manifest.listed_in)

    others = set(unshared(other))
    return [file for file in unshared(one) if file not in others]


def _listed(manifest: Manifest, file: DataFile) -> DataFile | None:
    near = manifest.files.of(file.table, file.first, file.last)
    return next((each for each in near if (each.path, each.stage) == (file.path, file.stage)), None)
