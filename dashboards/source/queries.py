"""Turns the SQL of a TOML file into the query that Grafana stores."""

import re
from collections.abc import Mapping
from typing import Any

from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.store.database import text

Json = dict[str, Any]
Snippets = Mapping[str, str]

POSTGRES = {"type": "grafana-postgresql-datasource", "uid": "${datasource}"}
NODE_STATES = {
    **COLOURS,
    **{f"{state} (chronic)": f"{colour}aa" for state, colour in COLOURS.items()},
    "silent": "red",
    "down": "#a05a5a",
    "drained": "#7a7496",
    "free": "#c3c6cb",
}
"""The colour of each state that `_node_activity` can give. Chronic waiting is paler than a fault."""
SNIPPETS = {
    "from": "$__timeFrom()::TIMESTAMPTZ",
    "to": "$__timeTo()::TIMESTAMPTZ",
    "range": "$__timeFrom(), $__timeTo()",
    "minutes": "_minute_before($__timeFrom()), _minute_after($__timeTo())",
    "step": "'$step'::INTERVAL",
    "steps": "@range, @step",
    # Grafana fills the steps that have no row with NULL, so that no line is drawn across a gap.
    "time": "$__timeGroupAlias(time, '$step', NULL)",
    # A chart holds only numbers. A step with any stall in it gets that stall's place in the list of states.
    "state_code": f"list_position({list(COLOURS)}, arg_max(state, (blame_for(state, false) IS NOT NULL, seconds)))",
    "node_states": str(list(NODE_STATES)),
    "shares": (
        'working AS "Working", underused AS "Underused", idle AS "Idle or starting", chronic AS "Chronic waiting", '
        'faults AS "Cluster faults", other AS "Other stalls", unmeasured AS "Unmeasured"'
    ),
    "efficiency": (
        'weighted_avg(utilisation, gpus * seconds) AS "Utilisation", weighted_avg(sm_active, gpus * seconds) AS '
        '"SM activity", weighted_avg(tensor_work, gpus * seconds) AS "Tensor work"'
    ),
    "whose": "if(chronic, 'chronic', blame_for(cause, false)) AS \"Whose\"",
    "congestion": "_per_s(coalesce(transmit_wait_ticks, congestion_notices_received), interval_ms)",
    "work": "_work(tensor_active_permille, sm_active_permille, utilisation_pct)",
}


def expanded(sql: str, snippets: Snippets) -> str:
    return re.sub(r"@(\w+)", lambda word: expanded({**SNIPPETS, **snippets}[word[1]], snippets), sql.strip())


def with_all_clear(sql: str, column: str, sentence: str) -> str:
    """The same rows in the same order. If there are none, one row that has only the sentence."""
    return (
        f'SELECT * EXCLUDE (is_row, padding) REPLACE (if(is_row, "{column}", {text(sentence)}) AS "{column}")\n'
        f"FROM (SELECT *, true AS is_row FROM (\n{sql}\n)) POSITIONAL JOIN (SELECT 1 AS padding)"
    )


def target(sql: str, shape: str) -> Json:
    return {"refId": "A", "editorMode": "code", "rawQuery": True, "format": shape, "rawSql": sql}
