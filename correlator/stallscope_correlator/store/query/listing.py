"""Says how views are listed: a dozen main ones first, and the rest in the schemas `telemetry` and `more`."""

import re
from collections.abc import Iterable

from stallscope_correlator.store.database import text
from stallscope_correlator.store.schemas import ROLL_UPS, TELEMETRY

MAIN_VIEWS = {
    "contents": "Every view and macro, with its schema",
    "failed_jobs": "Each attempt that failed, and what is to blame",
    "gpu": "Each GPU's readings, by the second",
    "incidents": "What was alerted on, with its cause and cost",
    "inventory": "Each GPU, with its node, model and serial",
    "job_efficiency": "How hard each attempt worked its GPUs",
    "jobs": "Each attempt at a job, with its owner, size and times",
    "ledger": "Allocated GPU time by minute, job, node and state",
    "ledger_hours": "Allocated GPU time by hour, job, node and state",
    "nodes": "Each node, its state, and whether it reports",
    "risks": "Parts that may be about to fail",
    "stalls": "Each time that a job was held up, with its cause",
}
OTHER_SCHEMAS = ("telemetry", "more")
"""A view's name works with or without its schema."""

_SHOW = re.compile(r"\s*show\s+(all\s+)?tables\s*(;\s*)?", re.IGNORECASE)


def schema_of(view: str) -> str:
    return "main" if view in MAIN_VIEWS else "telemetry" if view in TELEMETRY or view in ROLL_UPS else "more"


def contents(views: Iterable[str], macros: Iterable[str]) -> str:
    """The statement that creates the view `contents`."""
    rows = [
        *((schema_of(name), name, "view", MAIN_VIEWS.get(name, "")) for name in views),
        *(("main", name, "macro", "") for name in macros),
    ]
    values = ", ".join(f"({', '.join(map(text, row))})" for row in rows)
    return (
        f"CREATE OR REPLACE VIEW contents AS SELECT * REPLACE (nullif(description, '') AS description) "
        f'FROM (VALUES {values}) AS listed("schema", name, kind, description) ORDER BY kind DESC, "schema", name'
    )


def with_short_listing(sql: str) -> str:
    """DuckDB's own SHOW TABLES would list over a hundred views, and the private ones too."""
    if not (asked := _SHOW.fullmatch(sql)):
        return sql
    return "FROM contents" if asked[1] else "SELECT name, description FROM contents WHERE description IS NOT NULL"
