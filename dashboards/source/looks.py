"""Each kind of panel as Grafana's panel type, its options, and the defaults of its fields."""

from collections.abc import Callable
from typing import NamedTuple

from dashboards.source.fields import ALARM, QUIET, WARNING, fixed, thresholds
from dashboards.source.queries import Json
from dashboards.source.spec import Panel
from stallscope_correlator.serving.reports.colours import COLOURS

AXIS_WIDTH = 75
"""The same in every chart, so that their time axes line up."""


class Look(NamedTuple):
    type: str
    options: Json
    defaults: Json


def tiles(panel: Panel) -> Look:
    options = {
        "reduceOptions": {"calcs": ["last"], "fields": "/.*/"},
        "orientation": "vertical",
        "textMode": "value_and_name",
        "text": {"titleSize": 14, "valueSize": 30},
        "colorMode": "value",
        "graphMode": "none",
        "justifyMode": "center",
        "wideLayout": False,
        "showPercentChange": False,
        "percentChangeColorMode": "standard",
    }
    return Look("stat", options, {"color": {"mode": "thresholds"}, "thresholds": thresholds({})})


def banner(panel: Panel) -> Look:
    look = tiles(panel)
    warns = {"type": "regex", "options": {"pattern": "/^(SIMULATED|No ).*/", "result": {"color": WARNING}}}
    defaults = look.defaults | {"thresholds": thresholds({}, base=QUIET), "mappings": [warns]}
    return Look("stat", look.options | {"textMode": "value", "text": {"valueSize": 15}}, defaults)


def table(panel: Panel) -> Look:
    cells = {"align": "auto", "cellOptions": {"type": "auto"}, "inspect": True, "minWidth": 70, "wrapText": panel.wrap}
    defaults = {"custom": cells, "color": {"mode": "thresholds"}, "thresholds": thresholds({})}
    return Look("table", {"frameIndex": 0, "showHeader": True, "cellHeight": "sm"}, defaults)


def lines(panel: Panel) -> Look:
    legend = {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": panel.legend}
    if panel.legend:
        legend |= {"displayMode": "table", "placement": "right"}
    drawn: Json = {"drawStyle": "line", "lineWidth": 2, "showPoints": "auto", "pointSize": 4, "axisWidth": AXIS_WIDTH}
    drawn |= {"lineInterpolation": "stepAfter"}  # A point stands at the start of the step that it describes.
    defaults: Json = {"unit": panel.unit, "color": {"mode": "palette-classic"}}
    if panel.from_zero:
        drawn |= {"axisSoftMin": 0}
    if panel.limit is not None:
        drawn |= {"thresholdsStyle": {"mode": "dashed"}, "axisSoftMax": panel.limit}
        defaults |= {"thresholds": thresholds({ALARM: panel.limit}, base="transparent")}
    options = {"legend": legend, "tooltip": {"mode": "multi", "sort": "desc"}}
    return Look("timeseries", options, defaults | {"custom": drawn})


def bars(panel: Panel) -> Look:
    look = lines(panel)
    stacked = {"drawStyle": "bars", "barAlignment": 1, "barWidthFactor": 0.9, "stacking": {"mode": "normal"}}
    drawn = look.defaults["custom"] | stacked | {"fillOpacity": 100, "lineWidth": 0, "showPoints": "never"}
    return look._replace(defaults=look.defaults | {"custom": drawn})


def timeline(panel: Panel) -> Look:
    """A time series holds only numbers, so its query gives each state's place in `@states`."""
    states = {str(code): {"text": state, "color": COLOURS[state]} for code, state in enumerate(COLOURS, start=1)}
    options = {
        "mergeValues": True,
        "rowHeight": 0.9,
        "showValue": "auto",
        "alignValue": "center",
        "legend": {"showLegend": False, "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "single", "sort": "none"},
    }
    defaults = {
        "color": fixed(QUIET),
        "mappings": [{"type": "value", "options": states}],
        "custom": {"fillOpacity": 100, "lineWidth": 0, "axisWidth": AXIS_WIDTH},
    }
    return Look("state-timeline", options, defaults)


LOOKS: dict[str, Callable[[Panel], Look]] = {
    look.__name__: look for look in (banner, tiles, table, lines, bars, timeline)
}
