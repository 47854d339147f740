"""Turns an SNMP walk into rows, as a profile says. Later polls ask only for the readings that the walk found."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from stallscope_collector.machine import Machine
from stallscope_collector.machine.snmp import Client, Values
from stallscope_collector.schema import Row
from stallscope_collector.sources import Unparsable
from stallscope_collector.sources.facility.conversion import TABLES, part_column
from stallscope_collector.sources.facility.snmp.profile import Condition, Profile, ProfileColumn, ProfileRows

LIMITS = ("rated_", "warning_", "critical_")
_NUMBER = re.compile(r"\s*(-?\d{1,20}(?:\.\d{1,20})?) ?[A-Za-z%]{0,2}[\s\0]*", re.ASCII)  # Ratings read "32A".


class Discovery:
    def __init__(self, profile: Profile, walked: Values) -> None:
        self._profile = profile
        self._walked = self._values = self._relative(walked)
        self._damaged = 0
        self._rows = [(rows, index) for rows in profile.rows for index in self._indexes(rows)]
        self._live = {
            found
            for rows, index in self._rows
            for name, column in rows.columns.items()
            if not name.startswith(LIMITS)
            for at in self._places(column, index)
            for oid in (column.oid, *(condition.oid for condition in column.conditions))
            if (found := self._find(oid, at))
        }
        self.oids = [f"{profile.base}.{oid}" for oid in sorted(self._live)]

    @classmethod
    async def walk_device(cls, profile: Profile, name: str, client: Client, machine: Machine) -> "Discovery":
        oids = {rows.name for rows in profile.rows}
        for column in (column for rows in profile.rows for column in rows.columns.values()):
            oids |= {column.oid, column.via, column.key, column.digits, *(each.oid for each in column.conditions)}
        return cls(profile, await client.walk(machine, name, [f"{profile.base}.{oid}" for oid in sorted(oids) if oid]))

    def refresh(self, readings: Values) -> None:
        settings = {oid: value for oid, value in self._walked.items() if oid not in self._live}
        self._values = settings | self._relative(readings)

    def rows(self, target: str) -> Iterator[Row | Unparsable]:
        self._damaged = 0
        names = [(rows.table, rows.kind, self._name(rows, index)) for rows, index in self._rows]
        uses = Counter(names)
        for (rows, index), key in zip(self._rows, names, strict=True):
            cells: dict[str, Any] = {name: self._cell(column, index) for name, column in rows.columns.items()}
            # An empty socket for a probe may call itself normal.
            if any(cell not in (None, "ok") for name, cell in cells.items() if not name.startswith(LIMITS)):
                cells |= {name: cell or None for name, cell in cells.items() if name.startswith(LIMITS)}
                if part := part_column(rows.table):
                    cells[part] = key[2] if uses[key] == 1 else f"{key[2]} ({rows.prefix}{index})"
                cells |= {"target": target} | ({"kind": rows.kind} if rows.kind else {})
                yield TABLES[rows.table](**cells)
        yield Unparsable(self._damaged)

    def _relative(self, values: Values) -> Values:
        return {oid.removeprefix(f"{self._profile.base}."): value for oid, value in values.items()}

    def _indexes(self, rows: ProfileRows) -> list[str]:
        readings = [column for name, column in rows.columns.items() if not name.startswith(LIMITS)]
        direct = [each for each in readings if not (each.combine or self._is_indirect(each))]
        found = (index for each in direct for index in self._instances(each))
        return list(dict.fromkeys(found)) or ["0"] * any(each.combine and self._instances(each) for each in readings)

    def _is_indirect(self, column: ProfileColumn) -> bool:
        """On a device that lacks the names for a `key`, the two tables are taken to share their index."""
        return any(oid.startswith(f"{column.via}.") for oid in self._walked) if column.key else bool(column.via)

    def _instances(self, column: ProfileColumn) -> list[str]:
        start, end = f"{column.oid}.", f".{column.suffix}" if column.suffix else ""
        indexes = (oid.removeprefix(start) for oid in self._walked if oid.startswith(start))
        return [index.removesuffix(end) for index in indexes if index.endswith(end)]

    def _places(self, column: ProfileColumn, index: str) -> list[str]:
        """The full indexes at which a row's value for the column lies."""
        if self._is_indirect(column):
            pointer = self._value(column.via, index)
            index = self._index_of(column.key, pointer) if column.key else str(pointer)
        indexes = self._instances(column) if column.combine else [index]
        return [f"{each}.{column.suffix}" for each in indexes] if column.suffix else indexes

    def _index_of(self, oid: str, value: int | str | None) -> str:
        found = (each for each, its in self._walked.items() if its == value and each.startswith(f"{oid}."))
        return next(found, "").removeprefix(f"{oid}.")

    def _find(self, oid: str, index: str) -> str | None:
        while index and f"{oid}.{index}" not in self._walked:
            index = index.rpartition(".")[0]
        return found if (found := f"{oid}.{index or 0}") in self._walked else None

    def _value(self, oid: str, index: str) -> int | str | None:
        return self._values.get(self._find(oid, index) or "")

    def _name(self, rows: ProfileRows, index: str) -> str:
        given = rows.name and self._value(rows.name, index)
        return text(given) or rows.prefix + index.removesuffix(".0")  # Some devices add a `.0` to every index.

    def _cell(self, column: ProfileColumn, index: str) -> int | str | None:
        numbers = [number for at in self._places(column, index) if (number := self._reading(column, at)) is not None]
        if not numbers:
            return None
        number = max(numbers) if column.combine == "max" else sum(numbers)
        return column.states.get(round(number)) if column.states else round(number)

    def _reading(self, column: ProfileColumn, at: str) -> float | None:
        if (column.when and not self._holds(column.when, at)) or (column.unless and self._holds(column.unless, at)):
            return None
        number = self._number(column.oid, at)
        if number is None or number in column.missing or (number in self._profile.missing and not column.states):
            return None
        if column.digits:
            if (digits := self._number(column.digits, at)) not in range(10):
                self._damaged += 1
                return None
            number /= 10 ** (digits or 0)
        number = column.scaled(number)
        return (number - 320) / 1.8 if column.fahrenheit and self._holds(column.fahrenheit, at) else number

    def _number(self, oid: str, at: str) -> float | None:
        if not isinstance(value := self._value(oid, at), str):
            return value
        if match := _NUMBER.fullmatch(value):
            return float(match[1])
        self._damaged += bool(value.strip())
        return None

    def _holds(self, condition: Condition, at: str) -> bool:
        if not condition.bits:
            return self._number(condition.oid, at) in condition.among
        value = self._value(condition.oid, at) or 0
        return (ord(value[0]) if isinstance(value, str) else value) & condition.bits == condition.bits


def text(value: int | str | None) -> str:
    return str(value or "").encode("latin-1", "replace").decode(errors="replace").replace("\0", "").strip()
