"""Writes each dashboard's JSON from its TOML file here: `python -m dashboards.source.build`."""

import json
from collections.abc import Iterator
from pathlib import Path

import msgspec

from dashboards.source import fields
from dashboards.source.looks import LOOKS
from dashboards.source.queries import OTHER_PANEL, POSTGRES, Json, spelled_out, target
from dashboards.source.spec import Annotation, Dashboard, Panel, Variable

SOURCE = Path(__file__).parent
COLUMNS = 24
LINK_BAR = "fleet", "job", "node", "parts", "network", "storage", "power", "capacity", "monitoring"
DATA_SOURCE = {"name": "datasource", "label": "Data source", "type": "datasource", "query": POSTGRES["type"]}
BANNER = Panel(
    kind="banner",
    title="",
    about="Whether the data is simulated, and whether it reaches the end of the range.",
    size=(COLUMNS, 2),
    empty="No answer from the correlator's SQL port.",
    sql="FROM _freshness(@to)",
)


def built() -> dict[Path, str]:
    specs = {path.stem: msgspec.toml.decode(path.read_bytes(), type=Dashboard) for path in SOURCE.glob("*.toml")}
    bar = [_link(specs[name].title, f"/d/stallscope-{name}?${{datasource:queryparam}}") for name in LINK_BAR]
    return {
        SOURCE.parent / f"stallscope-{name}.json": json.dumps(_dashboard(name, spec, bar), indent=2) + "\n"
        for name, spec in specs.items()
    }


def _dashboard(name: str, spec: Dashboard, bar: list[Json]) -> Json:
    return {
        "uid": f"stallscope-{name}",
        "title": spec.title,
        "description": spec.about,
        "tags": ["stallscope"],
        "schemaVersion": 42,
        "graphTooltip": 1,
        "time": {"from": spec.since, "to": "now"},
        "refresh": spec.refresh,
        "links": bar + [_link(title, url) | {"keepTime": False} for title, url in spec.links.items()],
        "templating": {"list": [DATA_SOURCE | {"regex": "/stallscope/i"}, *map(_variable, spec.variables)]},
        "annotations": {"list": list(map(_annotation, spec.annotations))},
        "panels": list(_laid_out([BANNER, *spec.panels])),
    }


def _link(title: str, url: str) -> Json:
    plain = {"type": "link", "icon": "dashboard", "tooltip": "", "tags": [], "asDropdown": False, "targetBlank": False}
    return {"title": title, "url": url, "keepTime": True, "includeVars": False} | plain


def _variable(spec: Variable) -> Json:
    named = {"name": spec.name, "label": spec.label, "description": spec.about}
    if not spec.sql:
        return named | {"type": "textbox", "query": spec.default}
    listed = named | {"type": "query", "datasource": POSTGRES, "query": spelled_out(spec.sql), "refresh": 1}
    if not spec.many:
        return listed | {"allowCustomValue": True}
    # All is a star for `_is_selected`, so that it also takes in what has no name.
    everything = {"text": ["All"], "value": ["$__all"]}
    return listed | {"multi": True, "includeAll": True, "allValue": "'*'", "current": everything}


def _annotation(spec: Annotation) -> Json:
    shown = {"name": spec.name, "enable": True, "iconColor": fields.QUIET}
    return shown | {"datasource": POSTGRES, "target": target(spec.sql, "table")}


def _laid_out(panels: list[Panel]) -> Iterator[Json]:
    ids = {panel.title: number for number, panel in enumerate(panels, start=1)}
    x = y = bottom = 0
    for panel in panels:
        width, height = panel.size
        if x + width > COLUMNS:
            x, y = 0, bottom
        yield {"id": ids[panel.title], "gridPos": {"x": x, "y": y, "w": width, "h": height}} | _panel(panel, ids)
        x, bottom = x + width, max(bottom, y + height)


def _panel(spec: Panel, ids: dict[str, int]) -> Json:
    look = LOOKS[spec.kind](spec)
    panel = {
        "type": look.type,
        "title": spec.title,
        "description": spec.about,
        "transparent": spec is BANNER,
        "options": look.options,
        "transformations": list(_transformations(spec)),
        "fieldConfig": {"defaults": look.defaults | {"noValue": spec.empty}, "overrides": list(fields.overrides(spec))},
    }
    if spec.reuses:
        return panel | {"datasource": OTHER_PANEL, "targets": [{"refId": "A", "panelId": ids[spec.reuses]}]}
    query = target(spec.sql, "table" if look.type in ("stat", "table") else "time_series")
    return panel | {"interval": spec.finest, "maxDataPoints": spec.points, "datasource": POSTGRES, "targets": [query]}


def _transformations(spec: Panel) -> Iterator[Json]:
    if spec.show:
        yield {"id": "filterFieldsByName", "options": {"include": {"names": ["Time", *spec.show]}}}
    if spec.prefix:
        yield {"id": "filterFieldsByName", "options": {"include": {"pattern": f"/^(Time|{spec.prefix}: .*)$/"}}}
        yield {"id": "renameByRegex", "options": {"regex": f"{spec.prefix}: (.*)", "renamePattern": "$1"}}


if __name__ == "__main__":
    for path, text in built().items():
        path.write_text(text, encoding="utf-8")
