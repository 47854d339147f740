"""All the parts of a manifest as one list. An index is read only when something that it lists is asked for."""

import math
from collections.abc import Callable, Iterable, Iterator

from stallscope_correlator.store.parts import Index, Part, index_of, reaches


class Listing:
    def __init__(self, loose: list[Part], indexes: list[Index], listed_in: Callable[[Index], tuple[Part, ...]]) -> None:
        """Edits go to the two lists."""
        self._loose = loose
        self._indexes = indexes
        self._listed_in = listed_in

    def of(self, table: str, first: float = -math.inf, last: float = math.inf) -> list[Part]:
        """The table's parts that reach into a span."""
        near = (index for index in self._indexes if index.table == table and reaches(index, first, last))
        return [part for part in self._with(near) if part.table == table and reaches(part, first, last)]

    def spans(self, *tables: str) -> list[Part | Index]:
        """What the manifest itself lists of the tables, or of all. It is enough to tell their extent and size."""
        listed: list[Part | Index] = [*self._indexes, *self._loose]
        wanted = set(tables)
        return [each for each in listed if each.table in wanted] if tables else listed

    def append(self, part: Part) -> None:
        self._loose.append(part)

    def remove(self, part: Part) -> None:
        """A part is known by its path. Raises `ValueError` if it is not listed."""
        for place, each in enumerate(self._loose):
            if each.path == part.path:
                del self._loose[place]
                return
        for place, index in enumerate(self._indexes):
            if index.table == part.table and reaches(index, part.first, part.last):
                others = [each for each in self._listed_in(index) if each.path != part.path]
                if len(others) < index.files:
                    self._indexes[place : place + 1] = [index_of(others)] if others else []
                    return
        raise ValueError(f"{part.path} is not in the manifest")

    def become(self, parts: Iterable[Part]) -> None:
        wanted = dict.fromkeys(parts)
        staying = [(index, [part for part in self._listed_in(index) if part in wanted]) for index in self._indexes]
        indexed = {part for _, held in staying for part in held}
        self._indexes[:] = [index if len(held) == index.files else index_of(held) for index, held in staying if held]
        self._loose[:] = [part for part in wanted if part not in indexed]

    def __iter__(self) -> Iterator[Part]:
        """This reads all of history."""
        return self._with(self._indexes)

    def __len__(self) -> int:
        return len(self._loose) + sum(index.files for index in self._indexes)

    def __getitem__(self, place: int) -> Part:
        return list(self)[place]

    def __add__(self, more: Iterable[Part]) -> list[Part]:
        return [*self, *more]

    def _with(self, indexes: Iterable[Index]) -> Iterator[Part]:
        for index in indexes:
            yield from self._listed_in(index)
        yield from self._loose
