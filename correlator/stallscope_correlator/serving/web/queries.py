"""Runs the files in `sql/`."""

import re
from typing import Any

from stallscope_correlator.store.database import Connection, as_dicts, sql_file


def text(name: str) -> str:
    return sql_file(__package__, f"sql/{name}")


def rows(views: Connection, query: str, **given: object) -> list[dict[str, Any]]:
    """The query takes those of the parameters that it names."""
    return as_dicts(views.execute(query, {name: given[name] for name in re.findall(r"\$(\w+)", query)}))
