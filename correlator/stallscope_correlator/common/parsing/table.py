"""Finds a table's header in a text, and streams the rows under it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TextIO

from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing import shown
from stallscope_correlator.common.parsing.column_names import ColumnNames, plain

HEADER_WITHIN_LINES = 30
LONGEST_HEADER = 20_000
LONGEST_LINE = 2**20
LARGEST_CHUNK = 2**23
MOST_LINES_PER_ROW = 50
QUOTING_SEPARATORS = (",", ";", "\t")

_RULER = re.compile(r"-+( -+)+ *")
_TIME = re.compile(r"[\d./-]{6,10}[T ]\d\d?:\d\d\S*|1\d{9}")

Line = tuple[int, str]


class SheetRow(NamedTuple):
    line: int
    cells: list[str]
    fault: str | None = None
    """Why it could not be split into cells."""

    def is_total(self) -> bool:
        return plain(next(filter(None, self.cells), "")) in ("total", "totals", "sum", "grandtotal")


class Sheet:
    def __init__(self, text: TextIO, place: str, vocabulary: ColumnNames, free_text: Sequence[str] = ()) -> None:
        """Where nothing is quoted, the first of the `free_text` columns takes a row's surplus separators."""
        lines = _lines(text, place)
        top = list(islice(lines, HEADER_WITHIN_LINES))
        self.header_line, self.separator, self.headings = _header(top, place, vocabulary)
        self.columns = vocabulary.find(self.headings)
        """The position of each role's column."""
        self._lines: Iterator[Line] = chain(top[self.header_line :], lines)
        self._ahead: list[Line] = []
        header, below = top[self.header_line - 1][1], dict(top).get(self.header_line + 1, "")
        self._quoted = self.separator in QUOTING_SEPARATORS or '"' in header
        self._spans = [dashes.span() for dashes in re.finditer("-+", below)] if _RULER.fullmatch(below) else []
        names = [plain(heading) for heading in self.headings]
        self._free = next((names.index(name) for name in free_text if name in names), None)

    def rows(self) -> Iterator[SheetRow]:
        """Empty rows, comments and repeats of the header are left out."""
        while line := self._next():
            number, text = line
            if not text.strip() or text.startswith("# ") or _RULER.fullmatch(text):
                continue
            try:
                cells = [cell.strip() for cell in self._cells(text)]
            except ValueError as error:
                yield SheetRow(number, [], str(error))
            else:
                if any(cells) and cells != self.headings:
                    yield SheetRow(number, cells)

    def divert(self, take: Callable[[list[Line]], Iterable[Line]], most_lines: int) -> None:
        """Offer the lines to `take` in chunks, if their cells are simply split. `rows` gets those that it returns."""
        if not self._quoted and not self._spans:
            self._lines = chain.from_iterable(map(take, _chunks(self._lines, most_lines)))

    def _next(self) -> Line | None:
        return self._ahead.pop() if self._ahead else next(self._lines, None)

    def _cells(self, text: str) -> list[str]:
        if self._spans:
            return [text[start:end] for start, end in self._spans]
        width = len(self.headings)
        cells = self._quoted_cells(text) if self._quoted else self._bare_cells(text)
        if any(cell.strip() for cell in cells[width:]):
            raise ValueError(f"{len(cells)} cells under {width} headings: put cells with {self.separator!r} in quotes")
        return cells[:width] + [""] * (width - len(cells))

    def _quoted_cells(self, text: str) -> list[str]:
        """A quote that never closes fails only its own row."""
        taken: list[Line] = []

        def lines() -> Iterator[str]:
            yield text + "\n"
            while len(taken) < MOST_LINES_PER_ROW and (line := self._next()):
                taken.append(line)
                yield line[1] + "\n"

        try:
            return next(csv.reader(lines(), delimiter=self.separator[0], skipinitialspace=True, strict=True))
        except csv.Error as error:
            self._ahead += reversed(taken)
            raise ValueError(f"a quote is not closed, or a cell is too long ({error})") from None

    def _bare_cells(self, text: str) -> list[str]:
        """A short line continues in the next, unless that is a whole row."""
        cells, width = text.split(self.separator), len(self.headings)
        for _ in range(MOST_LINES_PER_ROW):
            if len(cells) >= width or not (line := self._next()):
                break
            first, *rest = line[1].split(self.separator)
            if len(cells) + len(rest) > width or (len(rest) + 1 == width and self._free != 0):
                self._ahead.append(line)
                break
            cells[-1:] = [f"{cells[-1]}\n{first}", *rest]
        if len(cells) < width:
            raise ValueError(f"only {len(cells)} of {width} cells")
        if len(cells) > width and self._free is not None and (cells[-1] or not self.headings[-1]):
            surplus = slice(self._free, self._free + len(cells) - width + 1)
            cells[surplus] = [self.separator.join(cells[surplus])]
        return cells


def _lines(text: TextIO, place: str) -> Iterator[Line]:
    for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE + 1), ""), start=1):
        if len(line) > LONGEST_LINE:
            raise UserError(f"{place}, line {number}: a line may hold at most {LONGEST_LINE:,} characters")
        yield number, line.rstrip("\n").lstrip("\ufeff")


def _chunks(lines: Iterator[Line], most_lines: int) -> Iterator[list[Line]]:
    chunk, size = [], 0
    for line in lines:
        chunk.append(line)
        if (size := size + len(line[1])) >= LARGEST_CHUNK or len(chunk) >= most_lines:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _header(top: list[Line], place: str, vocabulary: ColumnNames) -> tuple[int, str, list[str]]:
    """The line and the separator that give the most known headings. Failing any, the most cells."""
    if any("\0" in text for _, text in top):
        raise UserError(f"{place} is not text in UTF-8: save it as `CSV UTF-8`")
    readings = [
        (number, separator, _headings(text, separator))
        for number, text in top
        if text.strip() and len(text) <= LONGEST_HEADER
        for separator in _separators(text, dict(top).get(number + 1, ""))
    ]
    if not readings:
        raise UserError(f"{place} holds no table")
    best = max(readings, key=lambda each: (len(vocabulary.find(each[2])), -each[0], len(each[2])))
    if time := next(filter(_TIME.fullmatch, best[2]), None):
        raise UserError(
            f"{place} has no header: line {best[0]} holds the time {shown(time)} where a heading should be. Add a "
            "line that names the columns, or export without --noheader"
        )
    return best


def _separators(line: str, below: str) -> list[str]:
    """sacct takes any text as its delimiter. Without one it pads its columns, and underlines the header."""
    if _RULER.fullmatch(below):
        return [" "]
    marks = Counter(re.findall(r'[^\w\s"()\[\]]+', line))
    return [*(mark for mark, _ in marks.most_common(1)), *QUOTING_SEPARATORS, "|"]


def _headings(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    if len(separator) > 1:
        return [heading.strip() for heading in line.split(separator)]
    return [heading.strip() for heading in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
