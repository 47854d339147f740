"""Runs the files in `sql/`."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from stallscope_correlator.store.database import Connection


@cache
def text(name: str) -> str:
    return files(__package__).joinpath(f"sql/{name}.sql").read_text(encoding="utf-8")


def rows(views: Connection, query: str, **given: object) -> list[dict[str, Any]]:
    """The query takes those of the parameters that it names."""
    found = views.execute(query, {name: given[name] for name in re.findall(r"\$(\w+)", query)})
    names = [column[0] for column in found.description]
    return [dict(zip(names, row, strict=True)) for row in found.fetchall()]
