"""What a task did to the list of parts. The owner applies it only if nothing that it rests on has changed since."""

from collections.abc import Callable, Collection

import msgspec
from msgspec.structs import replace

from stallscope_correlator.store.listing import Listing
from stallscope_correlator.store.manifest import Manifest, Part
from stallscope_correlator.store.writer import Change


class Patch(msgspec.Struct, frozen=True):
    removed: list[Part]
    staged: list[Part]
    restaged: list[Part]
    """Files that stay, with another `stage`."""
    known: dict[str, set[str]]
    """The loose files of each table that the task added sums to. One that it did not see may hold the same sums."""

    def applies_to(self, manifest: Manifest) -> bool:
        unseen = (part for part in manifest.loose if part.path not in self.known.get(part.table, [part.path]))
        return all(_listed(manifest, part) for part in self.removed) and not any(unseen)

    def apply(self, change: Change, adopt: Callable[[Part], None]) -> None:
        parts, stages = change.manifest.parts, {part.path: part.stage for part in self.restaged}
        for part in filter(None, [_listed(change.manifest, part) for part in self.removed]):
            parts.remove(part)
            if part.path in stages:
                parts.append(replace(part, stage=stages[part.path]))
        for part in self.staged:
            adopt(part)


def between(before: Manifest, after: Manifest, sums: Collection[str], unchanged: Collection[str] = ()) -> Patch:
    """`sums` are the tables in which a row must not be made twice, and `unchanged` those that must gain none."""
    removed, added = _only_in(before, after), _only_in(after, before)
    old = {part.path for part in removed}
    summed = {part.table for part in (*removed, *added) if part.table in sums} | {*unchanged}
    return Patch(
        removed,
        staged=[part for part in added if part.path not in old],
        restaged=[part for part in added if part.path in old],
        known={table: {part.path for part in before.loose if part.table == table} for table in summed},
    )


def _only_in(one: Manifest, other: Manifest) -> list[Part]:
    """Indexes that the two share are not read."""
    shared = set(one.indexes) & set(other.indexes)

    def unshared(manifest: Manifest) -> Listing:
        return Listing(manifest.loose, [each for each in manifest.indexes if each not in shared], manifest.listed_in)

    others = set(unshared(other))
    return [part for part in unshared(one) if part not in others]


def _listed(manifest: Manifest, part: Part) -> Part | None:
    near = manifest.parts.of(part.table, part.first, part.last)
    return next((each for each in near if (each.path, each.stage) == (part.path, part.stage)), None)
