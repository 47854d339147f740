"""Lists and edits all the files of a manifest. An index is read only when one of its files is needed."""

import math
from collections.abc import Callable, Iterable, Iterator

from stallscope_correlator.store.data_files import DataFile, Index, index_of, overlaps


class Listing:
    def __init__(
        self, loose: list[DataFile], indexes: list[Index], listed_in: Callable[[Index], tuple[DataFile, ...]]
    ) -> None:
        """Edits change `loose` and `indexes` in place."""
        self._loose = loose
        self._indexes = indexes
        self._listed_in = listed_in

    def of(self, table: str, first: float = -math.inf, last: float = math.inf) -> list[DataFile]:
        """The table's files that overlap a span of time."""
        near = (index for index in self._indexes if index.table == table and overlaps(index, first, last))
        return [file for file in self._with(near) if file.table == table and overlaps(file, first, last)]

    def spans(self, *tables: str) -> list[DataFile | Index]:
        """The manifest's own entries for these tables, or for all: spans and sizes, without reading an index."""
        listed: list[DataFile | Index] = [*self._indexes, *self._loose]
        wanted = set(tables)
        return [each for each in listed if each.table in wanted] if tables else listed

    def append(self, file: DataFile) -> None:
        self._loose.append(file)

    def remove(self, file: DataFile) -> None:
        """A file is known by its path. Raises `ValueError` if it is not listed."""
        for position, each in enumerate(self._loose):
            if each.path == file.path:
                del self._loose[position]
                return
        for position, index in enumerate(self._indexes):
            if index.table == file.table and overlaps(index, file.first, file.last):
                others = [each for each in self._listed_in(index) if each.path != file.path]
                if len(others) < index.files:
                    self._indexes[position : position + 1] = [index_of(others)] if others else []
                    return
        raise ValueError(f"{file.path} is not in the manifest")

    def replace_all(self, files: Iterable[DataFile]) -> None:
        wanted = dict.fromkeys(files)
        staying = [(index, [file for file in self._listed_in(index) if file in wanted]) for index in self._indexes]
        indexed = {file for _, held in staying for file in held}
        self._indexes[:] = [index if len(held) == index.files else index_of(held) for index, held in staying if held]
        self._loose[:] = [file for file in wanted if file not in indexed]

    def __iter__(self) -> Iterator[DataFile]:
        """This reads all of history."""
        return self._with(self._indexes)

    def __len__(self) -> int:
        return len(self._loose) + sum(index.files for index in self._indexes)

    def __add__(self, more: Iterable[DataFile]) -> list[DataFile]:
        return [*self, *more]

    def _with(self, indexes: Iterable[Index]) -> Iterator[DataFile]:
        for index in indexes:
            yield from self._listed_in(index)
        yield from self._loose
