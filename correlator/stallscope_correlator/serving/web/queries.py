"""Runs the pages' queries, which are the files in `sql/`."""

import re
from typing import Any

from stallscope_correlator.common.security.viewer import MAY_SEE
from stallscope_correlator.store.database import Connection, as_dicts, sql_file


def text(name: str) -> str:
    return sql_file(__package__, f"sql/{name}")


def run(views: Connection, name: str, /, **given: object) -> list[dict[str, Any]]:
    """In the file, `{may_see}` stands for the condition that the viewer may see a job."""
    return rows(views, text(name).replace("{may_see}", MAY_SEE), **given)


def rows(views: Connection, query: str, /, **given: object) -> list[dict[str, Any]]:
    """The query takes those of the parameters that it names."""
    return as_dicts(views.execute(query, {name: given[name] for name in re.findall(r"\$(\w+)", query)}))
