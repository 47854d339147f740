"""Builds a report's query from its templates, with every value written in, so that it can be rerun as it is."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from string import Template

import duckdb

from stallscope_correlator.store.database import sql_file

_STEP_MINUTES = (1440, 60, 15, 1)


class Sql(str):
    """Text that goes into a query as it is. Anything else becomes a literal."""


def query(name: str, by: Sequence[str], edges: Sequence[datetime], values: Mapping[str, object]) -> str:
    """`edges` are those of the periods, or just the two of the range."""
    given = {
        "since": edges[0],
        "until": edges[-1],
        "starts": list(edges[:-1]),
        "ends": list(edges[1:]),
        "step": _step_that_meets(edges[1:-1]),
        "by": columns(by),
        "period": columns(["period"] if "period" in by else []),
    }
    if len(edges) == 2:
        given |= {each: filled("_whole", given | {"accounts": Sql(each)}) for each in ("usage", "capacity")}
    return filled(name, {**given, **values})


def filled(name: str, values: Mapping[str, object]) -> Sql:
    """A `$name` that has no value stands for the file `_name.sql`."""
    template = Template(sql_file(__package__, name).strip())
    parts = {
        each: _literal(values[each]) if each in values else filled(f"_{each}", values)
        for each in template.get_identifiers()
    }
    return Sql(template.substitute(parts))


def columns(by: Sequence[str]) -> Sql:
    """To select and group by. With none, everything is one group."""
    return Sql(", ".join(f'"{column}"' for column in by) or "NULL::VARCHAR")


def _literal(value: object) -> str:
    match value:
        case Sql():
            return value
        case datetime():
            return f"TIMESTAMPTZ '{value.isoformat(' ')}'"
        case list():
            return f"[{', '.join(map(_literal, value))}]"
        case _:
            return str(duckdb.ConstantExpression(value))


def _step_that_meets(edges: Sequence[datetime]) -> Sql:
    """The accounts are cut by UTC's clock. Their longest step that no period's edge falls inside."""
    minutes = next(each for each in _STEP_MINUTES if all(edge.timestamp() // 60 % each == 0 for edge in edges))
    return Sql(f"INTERVAL {minutes} MINUTE")
