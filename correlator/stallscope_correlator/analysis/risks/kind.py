"""A kind of risk is one file in `kinds/`: a query that judges rows, below its settings in `--:` lines of TOML.

The query gives `t`, `part_kind`, `part`, `node`, `device` and `finding`. A finding of NULL is evidence of health, so
a row that proves nothing, such as one without a reading, must be left out.
"""

import re
from functools import cache
from importlib.resources import files

import msgspec

from stallscope_correlator.common.records.risks import Owner


class RiskKind(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    sql: str
    owner: Owner
    healthy_minutes: int
    """It ends once the part has been seen healthy, and never otherwise, in this many minutes."""
    bad_minutes: int = 1
    """It opens once it has been found in this many minutes, with no such healthy spell between them."""
    at_once: bool = False
    """Whether every new row is judged as it comes, as opposed to whole minutes."""
    lookback_s: int = 0
    suspect: dict[str, str] = {}
    """For each table that can give a finding, what such a row must meet. It spares the query most rows and calls."""


@cache
def kinds() -> list[RiskKind]:
    found = []
    for path in sorted(files(__package__).joinpath("kinds").iterdir(), key=str):
        text = path.read_text(encoding="utf-8")
        settings = msgspec.toml.decode("\n".join(re.findall(r"(?m)^--:(.*)", text)))
        found.append(msgspec.convert(settings | {"name": path.name.removesuffix(".sql"), "sql": text}, RiskKind))
    return found
