"""Builds each panel's JSON, and places the panels and rows on Grafana's grid."""

from collections.abc import Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from dashboards.source import fields
from dashboards.source.panel_types import PANEL_TYPES
from dashboards.source.queries import POSTGRES, Json, Snippets, expanded, target, with_all_clear
from dashboards.source.spec import Panel, Section

COLUMNS = 24
FAILED = "No data: the query failed"
DROP_EMPTY_FRAMES = {"id": "filterFieldsByName", "options": {"include": {"pattern": "/.*/"}}}
"""An empty result is a frame without fields, for which a state timeline would complain that it has no time."""


def laid_out(panels: Sequence[Panel], rows: Sequence[Section], snippets: Snippets) -> Iterator[Json]:
    ids = count(1)
    yield from (placed := list(_placed(panels, 0, ids, snippets)))
    bottom = max(each["gridPos"]["y"] + each["gridPos"]["h"] for each in placed)
    for y, row in enumerate(rows, start=bottom):
        heading = {"id": next(ids), "type": "row", "title": row.title, "collapsed": True}
        place = {"x": 0, "y": y, "w": COLUMNS, "h": 1}
        yield heading | {"gridPos": place, "panels": list(_placed(row.panels, y + 1, ids, snippets))}


def _placed(panels: Sequence[Panel], top: int, ids: Iterator[int], snippets: Snippets) -> Iterator[Json]:
    x, y, bottom = 0, top, top
    for panel in panels:
        width, height = panel.size
        if x + width > COLUMNS:
            x, y = 0, bottom
        place = {"x": x, "y": y, "w": width, "h": height}
        yield {"id": next(ids), "gridPos": place} | _panel(replace(panel, sql=expanded(panel.sql, snippets)))
        x, bottom = x + width, max(bottom, y + height)


def _panel(spec: Panel) -> Json:
    shown, sql = PANEL_TYPES[spec.kind](spec), spec.sql
    for column, sentence in spec.all_clear.items():
        sql = with_all_clear(sql, column, sentence)
    without_rows = f"{FAILED}, or {spec.empty}" if spec.empty else f"{FAILED}."
    return {
        "type": shown.name,
        "title": spec.title,
        "description": spec.about,
        "transparent": spec.kind == "banner",
        "options": shown.options,
        "transformations": [DROP_EMPTY_FRAMES] if shown.name == "state-timeline" else [],
        "fieldConfig": {
            "defaults": shown.defaults | {"noValue": without_rows},
            "overrides": list(fields.overrides(spec)),
        },
        "datasource": POSTGRES,
        "targets": [target(sql, "table" if shown.name in ("stat", "table") else "time_series")],
    }
