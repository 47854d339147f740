"""Converts a device's number into a column of a facility table, for SNMP profiles and exporter mappings."""

from collections.abc import Collection
from typing import Annotated

import msgspec

from stallscope_collector import config
from stallscope_collector.errors import UserError
from stallscope_collector.schema import Row
from stallscope_collector.tables import facility

TABLES: dict[str, type[Row]] = {row.table: row for row in facility.ROWS}
CHOICES = {
    "status": ("ok", "warning", "critical", "absent", "unknown"),
    "kind": ("feed", "phase", "breaker", "outlet"),
    "side": ("primary", "secondary"),
    "supplied_by": ("mains", "battery", "bypass", "none", "other"),
    "battery": ("ok", "low", "depleted", "unknown"),
}
PARTS = ("supply", "fan", "drive", "circuit", "sensor", "loop", "detector")
"""The columns that name a part of a target. A table has at most one."""
IDENTITY = ("target", "host", "kind", "side", *PARTS)

Factor = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]


class Conversion(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    scale: Factor = 1
    offset: Factor = 0
    """Added after scaling, in the column's unit."""
    missing: list[float] = []
    """Numbers that mean "not measured"."""
    states: dict[int, int | str] = {}
    """What each number stands for, in place of scaling. Any other gives no value."""

    def check(self, table: str, column: str) -> None:
        if column not in CHOICES:
            if any(isinstance(state, str) for state in self.states.values()):
                raise ValueError(f"`{column}` of `{table}` holds numbers, so its `states` must be numbers too")
        elif not self.states:
            raise ValueError(f'`{column}` is text, so it needs `states`, such as {{ 1 = "{CHOICES[column][0]}" }}')
        else:
            self.states = {code: match_name(str(state), CHOICES[column], column) for code, state in self.states.items()}

    def scaled(self, number: float) -> float:
        return number * self.scale + self.offset


def match_name(written: str, names: Collection[str], kind: str) -> str:
    """Raises ValueError, to which msgspec adds the place in the file."""
    try:
        return next(iter(config.match_names({written: None}, names, "", kind)))
    except UserError as error:
        raise ValueError(str(error)) from None


def reading_column(table: str, written: str) -> str:
    return match_name(written, [name for name in TABLES[table].columns if name not in IDENTITY], f"`{table}` column")


def part_column(table: str) -> str | None:
    return next((name for name in PARTS if name in TABLES[table].columns), None)
