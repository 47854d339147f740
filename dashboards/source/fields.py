"""Sets the units, colours and links of single columns and series."""

import re
from collections.abc import Iterator, Mapping

from dashboards.source.links import data_link
from dashboards.source.queries import NODE_STATES, Json
from dashboards.source.spec import Field, Panel
from stallscope_correlator.serving.reports.colours import CAPACITY_COLOURS, COLOURS, SERIES

WARNING, ALARM, QUIET = "orange", "red", COLOURS["unmeasured"]
LEVELS = {
    **dict.fromkeys(("critical", "failing", "ongoing", "down", "silent", "already full"), ALARM),
    **dict.fromkeys(("dead", "unresponsive", "failed", "node_fail"), ALARM),
    **dict.fromkeys(("warning", "limited", "recovering", "unseen", "drained", "behind", "runs out"), WARNING),
    "none: proves nothing": WARNING,
}
WORDS = {
    "states": COLOURS,
    "node_states": NODE_STATES,
    "levels": LEVELS,
    "blame": {"infrastructure": ALARM, "unexplained": WARNING},
}
PALETTES = {"capacity": CAPACITY_COLOURS, "gpus": {f"GPU {index}": colour for index, colour in enumerate(SERIES)}}
MEDIAN = "median of all"
USUAL = {
    "Incident": Field(width=140, link="incident"),
    "Job": Field(width=110, link="job"),
    "Node": Field(width=120, link="node"),
    "Rack": Field(width=110, link="rack"),
    "Leaf": Field(link="leaf"),
    "Mount": Field(width=260, link="mount"),
    "Cause": Field(width=105, words="states"),
    "State": Field(width=130, words="states"),
    "Whose": Field(width=115, words="blame"),
    "Status": Field(width=115, words="levels"),
    "Severity": Field(width=105, words="levels"),
    "GPUs": Field(width=85),
    "Lasted": Field(width=100, unit="s"),
    "GPU-hours lost": Field(width=150),
    **dict.fromkeys(("Began", "Ended", "Since", "Time"), Field(width=165)),
    **dict.fromkeys(("Working", "Underused", "Utilisation", "SM activity", "Tensor work"), Field(unit="percent")),
    **dict.fromkeys(("Idle or starting", "Chronic waiting"), Field(unit="percent", warn=10, width=150)),
    **dict.fromkeys(("Cluster faults", "Other stalls"), Field(unit="percent", warn=5, alarm=20, width=135)),
    "Unmeasured": Field(unit="percent", warn=5, width=130),
}
"""How a column of one of these names is shown, in every table and row of tiles that has it."""


def overrides(panel: Panel) -> Iterator[Json]:
    """The panel's `sql` must be expanded already."""
    # The panel's own `noValue` is for a panel without rows, and would otherwise fill each gap too.
    yield _override("byRegexp", "/.*/", {"noValue": "Unknown" if panel.kind == "tiles" else "-"})
    if panel.kind in ("table", "tiles"):
        yield _override("byType", "number", {"unit": "locale"})  # Grafana would otherwise show 0.2 as 0.200.
        yield _override("byType", "time", {"unit": "time:YYYY-MM-DD HH:mm:ss"})
    columns = list(dict.fromkeys(re.findall(r'AS "([^"]+)"', panel.sql)))
    if panel.kind in ("lines", "bars"):
        yield from _series_overrides(panel, columns)
    if panel.kind == "timeline" and panel.link:
        yield _override("byType", "number", {"links": [data_link(panel.link, "__field.name")]})
    if panel.kind == "table":
        # Tables took the first of these until Grafana 12.1, and take the second since.
        hidden = {"custom.hidden": True, "custom.hideFrom.viz": True}
        yield from (_override("byName", name, hidden) for name in columns if name.startswith("_"))
    usual = {name: USUAL[name] for name in columns if name in USUAL and panel.kind in ("table", "tiles")}
    for name, field in (usual | panel.fields).items():
        if properties := dict(_properties(name, field, panel)):
            yield _override("byName", name, properties)


def fixed(colour: str) -> Json:
    return {"mode": "fixed", "fixedColor": colour}


def thresholds(steps: Mapping[str, float | None], base: str = "text") -> Json:
    given = [{"color": colour, "value": value} for colour, value in steps.items() if value is not None]
    return {"mode": "absolute", "steps": [{"color": base, "value": None}, *given]}


def coded(colours: Mapping[str, str]) -> list[Json]:
    """The name and colour of each number that a query gives in place of a word: its place in `colours`."""
    words = {str(code): {"text": word, "color": colour} for code, (word, colour) in enumerate(colours.items(), start=1)}
    return [{"type": "value", "options": words}]


def _series_overrides(panel: Panel, columns: list[str]) -> Iterator[Json]:
    if panel.colours == "states":
        yield from (
            _override("byRegexp", f"/^{state}\\b/", {"color": fixed(colour)}) for state, colour in COLOURS.items()
        )
        if panel.kind == "bars":
            yield _override("byRegexp", "/chronic/", {"custom.fillOpacity": 45})
    else:
        named = PALETTES[panel.colours] if panel.colours else dict(zip(columns, SERIES, strict=False))
        yield from (_override("byName", name, {"color": fixed(colour)}) for name, colour in named.items())
    if "_top_series" in panel.sql:
        dashed = {"color": fixed("text"), "custom.lineStyle": {"fill": "dash", "dash": [6, 6]}}
        yield _override("byName", MEDIAN, dashed)
    if panel.link:
        yield _override("byRegexp", f"/^(?!{MEDIAN}$).*/", {"links": [data_link(panel.link, "__field.name")]})


def _properties(name: str, field: Field, panel: Panel) -> Iterator[tuple[str, object]]:
    in_table = panel.kind == "table"
    if field.unit:
        yield "unit", field.unit
    if field.unit.startswith("percent"):
        yield "decimals", 1
    if field.width and in_table:
        yield "custom.width", field.width
    if field.link:
        value = f"__data.fields.{field.link_by or name}"
        yield "links", [data_link(field.link, value, own_range='AS "_from"' in panel.sql)]
    if field.words:
        yield (
            "mappings",
            [{"type": "value", "options": {word: {"color": colour} for word, colour in WORDS[field.words].items()}}],
        )
    if has_levels := field.warn is not None or field.alarm is not None:
        yield "thresholds", thresholds({WARNING: field.warn, ALARM: field.alarm})
    if in_table and (field.words or has_levels):
        yield "custom.cellOptions", {"type": "color-text"}


def _override(matcher: str, options: str, properties: Json) -> Json:
    return {
        "matcher": {"id": matcher, "options": options},
        "properties": [{"id": name, "value": value} for name, value in properties.items()],
    }
