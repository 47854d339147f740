"""Expands and compresses Slurm's host lists, such as `gpu[008-011,020],r[1-2]n[01-02]-ib`."""

import re
from collections.abc import Iterable
from itertools import groupby, product
from math import prod

from stallscope_collector.errors import UserError

MOST_NAMES = 65_536
LONGEST_NAME = 255

_PATTERN = re.compile(r"(?:[^\s,\[\]]++|\[[^\[\]]*+\])++|[\[\]]")
_NUMBERS = re.compile(r"\s*(\d{1,18})(?:\s*-\s*(\d{1,18}))?\s*", re.ASCII)
_LAST_NUMBER = re.compile(r"(.*?)(\d{1,18})(\D*)", re.ASCII)


def expand(hostlist: str, most: int = MOST_NAMES) -> list[str]:
    """The names in the order written, repeats included. Commas and blanks separate patterns."""
    names: list[str] = []
    for pattern in _PATTERN.findall(hostlist):
        if pattern in "[]":
            raise UserError(f"host list {_shown(hostlist)} has an unmatched `{pattern}`")
        pieces = re.split(r"\[(.*?)\]", pattern, flags=re.DOTALL)
        texts, groups = pieces[::2], [_ranges(group, hostlist) for group in pieces[1::2]]
        if sum(map(len, texts)) + len(groups) > LONGEST_NAME:
            raise UserError(f"host list {_shown(hostlist)} has a name of over {LONGEST_NAME} characters")
        if len(names) + prod(sum(len(numbers) for numbers, _ in group) for group in groups) > most:
            raise UserError(f"host list {_shown(hostlist)} may stand for at most {most} names")
        choices = ([f"{number:0{width}}" for numbers, width in group for number in numbers] for group in groups)
        names += ("".join(map(str.__add__, texts, (*chosen, ""))) for chosen in product(*choices))
    return names


def compress(names: Iterable[str]) -> str:
    """A host list for the names, sorted, with ranges in each one's last number."""
    alike: dict[tuple[str, str], list[str]] = {}
    for name in set(names):
        start, number, end = found.groups() if (found := _LAST_NUMBER.fullmatch(name)) else (name, "", "")
        alike.setdefault((start, end if number else "["), []).append(number)
    patterns = []
    for (start, end), numbers in sorted(alike.items()):
        if len(numbers) == 1:
            patterns.append(start + numbers[0] + end.removeprefix("["))
        else:
            patterns.append(f"{start}[{','.join(_runs(numbers))}]{end}")
    return ",".join(patterns)


def _ranges(group: str, hostlist: str) -> list[tuple[range, int]]:
    """Each range between two brackets, with the width to which its numbers are padded."""
    ranges = []
    for item in group.split(","):
        if not (found := _NUMBERS.fullmatch(item)):
            raise UserError(f"host list {_shown(hostlist)}: write a range of names as in `gpu[01-64,70]`")
        if not (numbers := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise UserError(f"host list {_shown(hostlist)}: a range of names must count upwards")
        ranges.append((numbers, len(found[1])))
    return ranges


def _runs(numbers: list[str]) -> Iterable[str]:
    ordered = sorted(numbers, key=lambda number: (len(number), number))
    for _, run in groupby(enumerate(ordered), key=lambda each: (len(each[1]), int(each[1]) - each[0])):
        first, *rest = (number for _, number in run)
        yield f"{first}-{rest[-1]}" if rest else first


def _shown(hostlist: str) -> str:
    return repr(hostlist if len(hostlist) <= 60 else hostlist[:60] + "...")
