"""Loads the kinds of risk. Each is one file in `kinds/`: a query, below its settings in `--:` lines of TOML.

The query gives `t`, `part_kind`, `part`, `node`, `device` and `finding`. A finding of NULL is evidence of health, so
a row that proves nothing, such as one without a reading, must be left out.
"""

from functools import cache

import msgspec

from stallscope_correlator.common.records.risks import Owner
from stallscope_correlator.store.database import sql_files, sql_header


class RiskKind(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    sql: str
    tables: frozenset[str]
    """The stored tables that the query reads."""
    owner: Owner
    healthy_minutes: int
    """It ends once the part has been seen healthy, and never otherwise, in this many minutes."""
    bad_minutes: int = 1
    """It opens once it has been found in this many minutes, with no such healthy period between them."""
    at_once: bool = False
    """Whether every new row is judged as it comes, as opposed to whole minutes."""
    lookback_s: int = 0
    suspect: dict[str, str] = {}
    """For each table that can give a finding, what such a row must meet. It spares the query most rows and calls."""


@cache
def kinds() -> list[RiskKind]:
    queries = sql_files(__package__, "kinds").items()
    return [msgspec.convert(sql_header(text) | {"name": name, "sql": text}, RiskKind) for name, text in queries]
