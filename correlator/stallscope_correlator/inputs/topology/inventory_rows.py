"""Reads the rows of an inventory from CSV or TOML."""

import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from stallscope_collector import config
from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing import numbers, shown
from stallscope_correlator.common.parsing.column_names import ColumnNames, plain
from stallscope_correlator.common.parsing.table import Sheet

SMALLEST_BARE_W = 1000
"""A smaller rating without a unit is more likely kilowatts or amperes."""

_FEEDS = "feed{0} pdu{0} powerfeed{0} {0}feed {0}pdu"
_RATING = re.compile(r"(.+?) ?(k?)(w|watts?|va)?", re.IGNORECASE)


def _ratings(things: str) -> str:
    words = ("", "rated", "rating", "limit", "capacity")
    names = (thing + word + unit for thing in things.split(",") for word in words for unit in ("w", "kw", "va", "kva"))
    return " ".join([*names, *(thing + word for thing in things.split(",") for word in words[1:])])


_USUAL = {
    "nodes": "nodes node hosts host hostlist nodelist hostname hostnames nodename name device devicename ip",
    "site": "site datacenter datacentre",
    "location": "location room hall",
    "role": "role devicerole",
    "rack": "rack rackname cabinet rackid",
    "rack_w": _ratings("rack"),
    "feed_a": _FEEDS.format("a"),
    "feed_b": _FEEDS.format("b"),
    "feed": "feed pdu powerfeed",
    "feed_a_w": _ratings("feeda,pdua") + " ratinga",
    "feed_b_w": _ratings("feedb,pdub") + " ratingb",
    "feed_w": _ratings("feed,pdu,") + " availablepower",
    "cooling_loop": "coolingloop loop cdu cooling",
    "bmc": "bmc bmcname bmchost bmcaddress bmcip oobip ipmi idrac ilo",
    "leaf": "leaf leaves leafswitch tor torswitch asw switch",
    "spine": "spine spines spineswitch aggregation psw",
    "core": "core cores coreswitch superspine dsw",
    "rail": "rail",
    "block": "block nvlinkdomain",
    "power_panel": "powerpanel",
    "type": "type",
}
# NetBox's import format puts `cf_` before a custom field.
VOCABULARY = ColumnNames({role: f"{names} cf{names.replace(' ', ' cf')}" for role, names in _USUAL.items()})


class InventoryRow(NamedTuple):
    place: str
    cells: dict[str, str]
    """By role, without the blank ones."""
    watts: dict[str, int]


def from_csv(text: str) -> Iterator[InventoryRow]:
    sheet = Sheet(io.StringIO(text), "the file", VOCABULARY)
    if "nodes" not in sheet.columns or len(sheet.columns) < 2:
        raise UserError(
            "not a topology.conf, topology.yaml, ibnetdiscover or `lldpctl -f keyvalue` output, nor a table with a "
            f"`nodes` column and one such as `rack` or `leaf`. It has {', '.join(map(shown, sheet.headings[:20]))}"
        )
    for row in sheet.rows():
        if row.fault:
            raise UserError(f"line {row.line}: {row.fault}")
        if not row.is_total():
            yield _row(f"line {row.line}", sheet.headings, row.cells, sheet.columns, sheet.separator)


def from_toml(text: str) -> Iterator[InventoryRow]:
    """`[[ANY]]` tables with the keys of the columns. In `[rack.NAME]`, the name is the rack."""
    for heading, tables in config.parse(text, "inventory").items():
        role = next(iter(VOCABULARY.find([plain(heading).removesuffix("s")])), None)
        if role and isinstance(tables, dict) and all(isinstance(table, dict) for table in tables.values()):
            tables = [{role: name} | table for name, table in tables.items()]
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise UserError(f"`{heading}` must be a list of tables, each under a heading such as [[nodes]]")
        for number, table in enumerate(tables, start=1):
            named = {role if role and plain(key) == "name" else key: value for key, value in table.items()}
            yield _table_row(f"[[{heading}]] {number}", named)


def _table_row(place: str, table: dict[str, Any]) -> InventoryRow:
    columns = VOCABULARY.find(list(table))
    unknown = {key: None for index, key in enumerate(table) if index not in columns.values()}
    config.match_names(unknown, _USUAL, f"{place}: ", "key")
    cells = [",".join(map(str, value)) if isinstance(value, list) else str(value).strip() for value in table.values()]
    return _row(place, list(table), cells, columns, ",")


def _row(place: str, headings: list[str], cells: list[str], columns: dict[str, int], separator: str) -> InventoryRow:
    given = {role: cells[index] for role, index in columns.items() if not numbers.blank(cells[index])}
    try:
        ratings = (role for role in given if role.endswith("_w"))
        return InventoryRow(
            place, given, {role: _watts(given[role], headings[columns[role]], separator) for role in ratings}
        )
    except ValueError as error:
        raise UserError(f"{place}: the rating {error}") from None


def _watts(cell: str, heading: str, separator: str) -> int:
    found = _RATING.fullmatch(cell[:50])
    amount, kilo, unit = found.groups() if found else (cell, "", None)
    if not (unit or kilo) and (named := re.search(r"(k?)(w|watts?|va)$", plain(heading))):
        kilo, unit = named.groups()
    watts = numbers.number(amount, separator) * (1000 if kilo else 1)
    if watts > 10**9 or (not (unit or kilo) and 0 < watts < SMALLEST_BARE_W):
        raise ValueError(f"{shown(cell)} is unclear: write it with its unit, W or kW")
    return round(watts)
