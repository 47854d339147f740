"""Builds a report's query from its templates, with every value written in, so that it can be rerun as it is."""

import posixpath
from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from string import Template

from stallscope_correlator.store.database import sql_file, text

SHARED = {
    *("activity", "booked", "capacity", "daily_loads", "data_spans", "demand_levels", "file_system_traffic"),
    *("killed", "killed_nodes", "leaf_traffic", "rack_power", "throttled"),
}
"""The fragments that are slow and that several queries use. A run computes each only once."""
_STEP_MINUTES = (1440, 60, 15, 1)


class Sql(str):
    """Text that goes into a query as it is. Anything else becomes a literal."""


class Fragment(str):
    """The path of a query from `fragments/`, without its ending, as the value of a `$name`."""


def period_values(by: Sequence[str], edges: Sequence[datetime], cuts: Sequence[datetime]) -> dict[str, object]:
    """`edges` are those of the periods, or the two of the range. The accounts are read in the parts between `cuts`.

    The cuts include the edges. With more cuts, queries that group by different periods can share what they read.
    """
    minutes = next(each for each in _STEP_MINUTES if all(cut.timestamp() // 60 % each == 0 for cut in cuts[1:-1]))
    steps_per_cut = (cuts[-1] - cuts[0]).total_seconds() / 60 / minutes / (len(cuts) - 1)
    reading = "whole" if len(cuts) == 2 else "in_steps"
    return {
        "since": edges[0],
        "until": edges[-1],
        "starts": list(edges[:-1]),
        "ends": list(edges[1:]),
        "cuts": list(cuts[:-1]),
        "cut_ends": list(cuts[1:]),
        "periods_of_cuts": [edges[bisect(edges, cut) - 1] for cut in cuts[:-1]],
        "step": Sql(f"INTERVAL {minutes} MINUTE"),
        "by": columns(by),
        "period": columns(["period"] if "period" in by else []),
        "capacity": Fragment(f"capacity_{reading}"),
        "job_usage": Fragment(f"job_usage_{'summed' if len(cuts) > 2 and steps_per_cut > 2 else reading}"),
    }


def filled(name: str, values: Mapping[str, object], share: Callable[[str], str] = str) -> str:
    """A `$name` that has no value stands for the file `fragments/name.sql`. `share` may replace a shared fragment."""

    def part(identifier: str) -> str:
        value = values.get(identifier, Fragment(identifier))
        if not isinstance(value, Fragment):
            return literal(value)
        fragment = filled(posixpath.normpath(f"fragments/{value}"), values, share)
        return share(fragment) if {identifier, value} & SHARED else fragment

    template = Template(sql_file(__package__, name).strip())
    return template.substitute({each: part(each) for each in template.get_identifiers()})


def columns(by: Sequence[str]) -> Sql:
    """To select and group by. With none, everything is one group."""
    return Sql(", ".join(f'"{column}"' for column in by) or "NULL::VARCHAR")


def literal(value: object) -> str:
    match value:
        case Sql():
            return value
        case str():
            return text(value)
        case datetime():
            return f"TIMESTAMPTZ '{value.isoformat(' ')}'"
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            return f"MAP {{{', '.join(f'{literal(key)}: {literal(each)}' for key, each in value.items())}}}"
        case _:
            return "NULL" if value is None else f"{value}::DOUBLE"
