"""Gives each kind of panel its Grafana panel type, its options, and the defaults of its fields."""

from collections.abc import Callable
from typing import NamedTuple

from dashboards.source.fields import ALARM, QUIET, WARNING, coded, fixed, thresholds
from dashboards.source.links import data_link
from dashboards.source.queries import NODE_STATES, Json
from dashboards.source.spec import Panel
from stallscope_correlator.serving.reports.colours import COLOURS

AXIS_WIDTH = 110
"""The same in every chart, so that their time axes line up."""
NO_THRESHOLDS = {"color": {"mode": "thresholds"}, "thresholds": thresholds({})}
"""Without thresholds of its own, Grafana shows numbers in green."""


class PanelType(NamedTuple):
    name: str
    options: Json
    defaults: Json


def tiles(panel: Panel) -> PanelType:
    options = {
        "reduceOptions": {"calcs": ["last"], "fields": "/.*/"},
        "orientation": "vertical",
        "textMode": "value_and_name",
        "text": {"titleSize": 14, "valueSize": 28},
        "colorMode": "value",
        "graphMode": "none",
        "justifyMode": "center",
        "wideLayout": False,
        "showPercentChange": False,
        "percentChangeColorMode": "standard",
    }
    return PanelType("stat", options, NO_THRESHOLDS)


def banner(panel: Panel) -> PanelType:
    warns = {"type": "regex", "options": {"pattern": "/^(SIMULATED|No ).*/", "result": {"color": WARNING}}}
    defaults = NO_THRESHOLDS | {"thresholds": thresholds({}, base=QUIET), "mappings": [warns]}
    return PanelType("stat", tiles(panel).options | {"textMode": "value", "text": {"valueSize": 15}}, defaults)


def tile_map(panel: Panel) -> PanelType:
    """A tile for each row. The first column names it, its one number colours it, and a click opens `Node`."""
    each_row = {"reduceOptions": {"calcs": [], "fields": "", "values": True, "limit": 2000}}
    options = tiles(panel).options | each_row | {"orientation": "auto", "colorMode": "background_solid", "text": {}}
    defaults = {"color": fixed(QUIET), "mappings": coded(NODE_STATES), "displayName": "${__cell_0}"}
    return PanelType("stat", options, defaults | {"links": [data_link("node", "__data.fields.Node")]})


def table(panel: Panel) -> PanelType:
    # Grafana reads `wrapText` in `cellOptions` until 12.1, and beside it since.
    cells = {"cellOptions": {"type": "auto", "wrapText": panel.wrap}, "wrapText": panel.wrap}
    cells |= {"align": "auto", "inspect": True, "filterable": True, "minWidth": 80}
    return PanelType(
        "table", {"frameIndex": 0, "showHeader": True, "cellHeight": "sm"}, NO_THRESHOLDS | {"custom": cells}
    )


def lines(panel: Panel) -> PanelType:
    legend = {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": panel.legend}
    if "_top_series" in panel.sql:
        legend |= {"calcs": ["max"]}  # Colours go by name, so two series can get similar ones.
    drawn: Json = {"drawStyle": "line", "lineWidth": 1, "showPoints": "auto", "pointSize": 4, "axisWidth": AXIS_WIDTH}
    drawn |= {"lineInterpolation": "stepAfter"}  # A point stands at the start of the step that it describes.
    defaults: Json = {"unit": panel.unit, "color": {"mode": "palette-classic-by-name"}}
    if panel.sampled_s:
        drawn |= {"spanNulls": 1500 * panel.sampled_s}
    if panel.from_zero:
        drawn |= {"axisSoftMin": 0}
    if panel.limit is not None:
        drawn |= {"thresholdsStyle": {"mode": "dashed"}, "axisSoftMax": panel.limit}
        defaults |= {"thresholds": thresholds({ALARM: panel.limit}, base="transparent")}
    options = {"legend": legend, "tooltip": {"mode": "multi", "sort": "desc"}}
    return PanelType("timeseries", options, defaults | {"custom": drawn})


def bars(panel: Panel) -> PanelType:
    chart = lines(panel)
    stacked = {"drawStyle": "bars", "barAlignment": 1, "barWidthFactor": 0.9, "stacking": {"mode": "normal"}}
    drawn = chart.defaults["custom"] | stacked | {"fillOpacity": 100, "lineWidth": 0, "showPoints": "never"}
    legend = chart.options["legend"] | {"displayMode": "table", "placement": "right"}
    return PanelType(chart.name, chart.options | {"legend": legend}, chart.defaults | {"custom": drawn})


def timeline(panel: Panel) -> PanelType:
    """Its query gives each state as `@state_code`."""
    options = {
        "mergeValues": True,
        "rowHeight": 0.9,
        "showValue": "auto",
        "alignValue": "center",
        "legend": {"showLegend": False, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "single", "sort": "none"},
    }
    defaults = {
        "color": fixed(QUIET),
        "mappings": coded(COLOURS),
        "custom": {"fillOpacity": 100, "lineWidth": 0, "axisWidth": AXIS_WIDTH},
    }
    return PanelType("state-timeline", options, defaults)


def heatmap(panel: Panel) -> PanelType:
    """A row for each `node` and `slot`, coloured by its difference from the median, in percent.

    A state timeline draws it, because that labels every row, and keeps the same time axis as the other charts.
    """
    chart = timeline(panel)
    options = chart.options | {"showValue": "never", "legend": chart.options["legend"] | {"showLegend": True}}
    lowest = {"#0571b0": -100, "#92c5de": -25, "#8a8d9240": -8, "#f4a582": 8, "#ca0020": 25}
    bands = {"mode": "absolute", "steps": [{"color": colour, "value": value} for colour, value in lowest.items()]}
    defaults = {
        "color": {"mode": "thresholds"},
        "thresholds": bands,
        "unit": "percent",
        "custom": chart.defaults["custom"],
    }
    named = {
        "displayName": "${__field.labels.node}/${__field.labels.slot}",
        "links": [data_link("node", "__field.labels.node")],
    }
    return PanelType(chart.name, options, defaults | named)


PANEL_TYPES: dict[str, Callable[[Panel], PanelType]] = {
    each.__name__: each for each in (banner, tiles, table, lines, bars, timeline, heatmap)
} | {"map": tile_map}
