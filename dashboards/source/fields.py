"""Units, colours and links of single columns and series."""

import re
from collections.abc import Iterator, Mapping

from dashboards.source.queries import Json
from dashboards.source.spec import Field, Panel
from stallscope_correlator.serving.reports.colours import CAPACITY_COLOURS, COLOURS, SERIES

WARNING, ALARM, QUIET = "orange", "red", COLOURS["unmeasured"]
LEVELS = {
    **dict.fromkeys(("critical", "failing", "ongoing", "down", "silent"), ALARM),
    **dict.fromkeys(("warning", "limited", "recovering", "unseen", "drained", "none: proves nothing"), WARNING),
}
PALETTES = {"states": COLOURS, "capacity": CAPACITY_COLOURS, "levels": LEVELS}
COLOURED_TEXT = {"type": "color-text"}
# What a column of one of these names is, in every table that has it.
USUAL = {
    "Incident": Field(width=130, link="incident"),
    "Job": Field(width=110, link="job"),
    "Node": Field(width=120, link="node"),
    "Cause": Field(width=100, words="states"),
    "State": Field(width=110, words="states"),
    "Status": Field(width=100, words="levels"),
    "Severity": Field(width=85, words="levels"),
    "GPUs": Field(width=65),
    "Lasted": Field(width=90, unit="s"),
    "GPU-hours lost": Field(width=130),
    **dict.fromkeys(("Began", "Ended", "Since", "Time"), Field(width=165)),
}


def overrides(panel: Panel) -> Iterator[Json]:
    # The panel's own `noValue` says why all of it is empty, and would otherwise fill each gap too.
    yield _override("byRegexp", "/.*/", {"noValue": "Unknown" if panel.kind == "tiles" else "-"})
    plain = dict(zip(panel.show, SERIES, strict=False)) if panel.kind == "lines" else {}
    for name, colour in PALETTES.get(panel.colours or "", plain).items():
        yield _override("byName", name, {"color": fixed(colour)})
    if panel.kind == "lines" and "the six" in panel.title:
        dashed = {"color": fixed("text"), "custom.lineStyle": {"fill": "dash", "dash": [6, 6]}}
        yield _override("byName", "median of all", dashed)
    if panel.kind == "table" and (hidden := re.findall(r'AS "(_\w+)"', panel.sql)):
        # Tables took the first of these until Grafana 12.1, and take the second since.
        yield from (_override("byName", name, {"custom.hidden": True, "custom.hideFrom.viz": True}) for name in hidden)
    usual = {name: field for name, field in USUAL.items() if panel.kind == "table" and f'AS "{name}"' in panel.sql}
    for name, field in (usual | panel.fields).items():
        if properties := dict(_properties(name, field, panel)):
            yield _override("byName", name, properties)


def fixed(colour: str) -> Json:
    return {"mode": "fixed", "fixedColor": colour}


def thresholds(steps: Mapping[str, float | None], base: str = "text") -> Json:
    given = [{"color": colour, "value": value} for colour, value in steps.items() if value is not None]
    return {"mode": "absolute", "steps": [{"color": base, "value": None}, *given]}


def _properties(name: str, field: Field, panel: Panel) -> Iterator[tuple[str, object]]:
    if field.unit:
        yield "unit", field.unit
    if field.width:
        yield "custom.width", field.width
    if field.link:
        yield "links", [_link(field.link, field.link_by or name, own_range='AS "_from"' in panel.sql)]
    if field.words:
        colours = {word: {"color": colour} for word, colour in PALETTES[field.words].items()}
        yield "mappings", [{"type": "value", "options": colours}]
    if has_levels := field.warn is not None or field.alarm is not None:
        yield "thresholds", thresholds({WARNING: field.warn, ALARM: field.alarm})
    if panel.kind == "table" and (field.words or has_levels):
        yield "custom.cellOptions", COLOURED_TEXT


def _link(dashboard: str, column: str, own_range: bool) -> Json:
    times = "from=${__data.fields._from}&to=${__data.fields._to}" if own_range else "${__url_time_range}"
    subject = f"var-{dashboard}=${{__data.fields.{column}:percentencode}}"
    return {
        "title": f"Open this {dashboard}",
        "url": f"/d/stallscope-{dashboard}?{subject}&{times}&${{datasource:queryparam}}",
    }


def _override(matcher: str, options: str, properties: Json) -> Json:
    return {
        "matcher": {"id": matcher, "options": options},
        "properties": [{"id": name, "value": value} for name, value in properties.items()],
    }
