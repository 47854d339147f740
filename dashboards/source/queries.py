"""The SQL of a TOML file as Grafana takes it."""

import re
from typing import Any

from stallscope_correlator.serving.reports.colours import COLOURS

Json = dict[str, Any]

POSTGRES = {"type": "grafana-postgresql-datasource", "uid": "${datasource}"}
OTHER_PANEL = {"type": "datasource", "uid": "-- Dashboard --"}
SHORTHAND = {
    "from": "$__timeFrom()::TIMESTAMPTZ",
    "to": "$__timeTo()::TIMESTAMPTZ",
    "states": str(list(COLOURS)),
    "range": "$__timeFrom(), $__timeTo()",
    "steps": "$__timeFrom(), $__timeTo(), to_milliseconds($__interval_ms)",
    # Grafana fills the steps that have no row with NULL, so that no line is drawn across a gap.
    "time": "$__timeGroupAlias(time, $__interval, NULL)",
}


def spelled_out(sql: str) -> str:
    return re.sub(r"@(\w+)", lambda word: SHORTHAND[word[1]], sql.strip())


def target(sql: str, shape: str) -> Json:
    return {"refId": "A", "editorMode": "code", "rawQuery": True, "format": shape, "rawSql": spelled_out(sql)}
