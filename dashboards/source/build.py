"""Writes each dashboard's JSON from its TOML files: `python -m dashboards.source.build`."""

import json
from pathlib import Path

import msgspec

from dashboards.source import fields
from dashboards.source.links import menu_link
from dashboards.source.panels import COLUMNS, laid_out
from dashboards.source.queries import POSTGRES, Json, Snippets, expanded, target
from dashboards.source.spec import Annotation, Dashboard, Panel, Section, Variable

SOURCE = Path(__file__).parent
LINK_BAR = "fleet", "incidents", "jobs", "node", "parts", "network", "storage", "power", "capacity", "monitoring"
DATA_SOURCE = {"name": "datasource", "label": "Data source", "type": "datasource", "query": POSTGRES["type"]}
BANNER = Panel(
    kind="banner",
    title="",
    about="Whether the data is simulated, and whether it reaches the end of the range.",
    size=(COLUMNS, 2),
    empty="the correlator's SQL port cannot be reached.",
    sql="FROM _freshness(@to)",
)


def built() -> dict[Path, str]:
    specs = {path.stem: msgspec.toml.decode(path.read_bytes(), type=Dashboard) for path in SOURCE.glob("*.toml")}
    bar = [menu_link(specs[name].title, name) for name in LINK_BAR]
    return {
        SOURCE.parent / f"stallscope-{name}.json": json.dumps(_dashboard(name, spec, bar), indent=2) + "\n"
        for name, spec in specs.items()
    }


def _section(name: str) -> Section:
    return msgspec.toml.decode((SOURCE / "sections" / f"{name}.toml").read_bytes(), type=Section)


def _dashboard(name: str, spec: Dashboard, bar: list[Json]) -> Json:
    shared = list(map(_section, spec.shared))
    panels = [BANNER, *(panel for section in shared for panel in section.panels), *spec.panels]
    annotations = [*(each for section in shared for each in section.annotations), *spec.annotations]
    variables = [_variable(each, spec.snippets) for each in spec.variables]
    return {
        "uid": f"stallscope-{name}",
        # Where they get no folder, the prefix keeps them together.
        "title": spec.title if spec.title.startswith("stallscope") else f"stallscope / {spec.title}",
        "description": spec.about,
        "tags": ["stallscope"],
        "schemaVersion": 41,  # That of Grafana 11.6, the oldest that is supported.
        "graphTooltip": 1,
        "timezone": "utc",
        "time": {"from": spec.since, "to": "now"},
        "refresh": spec.refresh,
        "links": bar,
        "templating": {"list": [DATA_SOURCE | {"regex": "/stallscope/i"}, *variables]},
        "annotations": {"list": [_annotation(each, spec.snippets) for each in annotations]},
        "panels": list(laid_out(panels, list(map(_section, spec.rows)), spec.snippets)),
    }


def _variable(spec: Variable, snippets: Snippets) -> Json:
    named = {"name": spec.name, "label": spec.label, "description": spec.about}
    if spec.choices:
        options = [{"text": each, "value": each, "selected": each == spec.choices[0]} for each in spec.choices]
        return named | {"type": "custom", "query": ",".join(spec.choices), "options": options, "current": options[0]}
    if not spec.sql:
        return named | {"type": "textbox", "query": ""}
    listed = named | {"type": "query", "datasource": POSTGRES, "query": expanded(spec.sql, snippets), "refresh": 1}
    if not spec.label:
        return listed | {"hide": 2, "refresh": 2, "skipUrlSync": True}
    if not spec.many:
        return listed | {"allowCustomValue": True}
    # All is a star for `_is_selected`, so that it also takes in what has no name.
    everything = {"text": ["All"], "value": ["$__all"]}
    return listed | {"multi": True, "includeAll": True, "allValue": "'*'", "current": everything}


def _annotation(spec: Annotation, snippets: Snippets) -> Json:
    shown = {"name": spec.name, "enable": True, "iconColor": fields.QUIET}
    return shown | {"datasource": POSTGRES, "target": target(expanded(spec.sql, snippets), "table")}


if __name__ == "__main__":
    for path, text in built().items():
        path.write_text(text, encoding="utf-8")
