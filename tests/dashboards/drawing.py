"""Draws each dashboard's real results in its layout: `python -m tests.dashboards.drawing FOLDER`.

It is a sketch for judging content and room, and is not how Grafana draws. It writes a page and a picture for each.
"""

import re
import sys
from datetime import UTC, datetime
from html import escape
from pathlib import Path

import psycopg

from stallscope_correlator.reports.colours import SERIES
from tests.dashboards import seeded
from tests.support.commands import output
from tests.support.postgres import sql_port

WIDTH, ROW, GAP, TOP = 1600, 38, 8, 70
STYLE = """
body { background: #111217; color: #ccccdc; font: 13px sans-serif; margin: 8px } nav { line-height: 28px }
section { position: absolute; background: #181b1f; overflow: hidden } h2 { font-size: 14px; margin: 8px }
table { border-collapse: collapse; table-layout: fixed; width: 100% } th { text-align: left; color: #9a9aa8 }
td, th { padding: 8px 6px; border-bottom: 1px solid #2a2d33; overflow: hidden; white-space: nowrap; text-overflow: ellipsis }
.wrap td { white-space: normal } .tiles { display: flex; justify-content: space-around; text-align: center }
.empty { text-align: center; color: #8a8d92; margin: 40px } text { fill: #ccccdc; font-size: 11px } span { margin: 0 8px }
"""
SCALED = {"binBps": (1024, "iB/s"), "bytes": (1024, "iB"), "watt": (1000, "W"), "cps": (1000, "c/s"), "short": (1000, "")}
SUFFIXES = {"percent": "%", "celsius": " °C", "ms": " ms", "s": " s", "Mbits": " Mb/s", "flowlpm": " L/min"}


def page(view, found):
    dashboard = view.dashboard
    chosen = [f"{each['label']}: [{view.values.get(each['name'], '')}]" for each in dashboard["templating"]["list"][1:]]
    links = " | ".join(link["title"] for link in dashboard["links"])
    regions = [row for title, rows in found.items() if title.startswith("annotation") for row in rows]
    panels = "".join(_panel(view, panel, found[panel["title"]], regions) for panel in dashboard["panels"])
    bar = f"<nav><b>{dashboard['title']}</b> {escape(' '.join(chosen))}<br>{links}</nav>"
    return f"<!doctype html><meta charset=utf-8><style>{STYLE}</style>{bar}{panels}"


def _panel(view, panel, result, regions):
    x, y, w, h = (panel["gridPos"][key] for key in "xywh")
    width, height = w * WIDTH / 24 - GAP, h * ROW - GAP
    if not result:
        body = f"<p class=empty>{escape(panel['fieldConfig']['defaults']['noValue'])}</p>"
    elif isinstance(result, list):
        body = _table(panel, result) if panel["type"] == "table" else _tiles(panel, result[-1])
    else:
        body = _Chart(view, panel, width, height).drawn(result, regions)
    title = f"<h2>{escape(panel['title'].replace('$by', view.values.get('by', '')))}</h2>" if panel["title"] else ""
    place = f"left: {x * WIDTH / 24 + 4}px; top: {y * ROW + TOP}px; width: {width}px; height: {height}px"
    return f"<section style='{place}'>{title}{body}</section>"


def config(panel, name):
    """A field's settings, after the overrides that match it."""
    settings = dict(panel["fieldConfig"]["defaults"])
    for override in panel["fieldConfig"]["overrides"]:
        if override["matcher"]["id"] == "byRegexp" or override["matcher"]["options"] == name:
            settings |= {each["id"]: each["value"] for each in override["properties"]}
    return settings


def _text(value, settings):
    unit = settings.get("unit", "")
    if value is None or isinstance(value, str | datetime):
        return escape(settings["noValue"] if value is None else str(value).removesuffix("+00:00"))
    if unit in SCALED:
        base, name = SCALED[unit]
        power = sum(abs(value) >= base**each for each in range(1, 5))
        return f"{value / base**power:.3g} {' KMGT'[power]}{name}".replace("  i", " ")
    value, unit = (100 * value, "percent") if unit == "percentunit" else (value, unit)
    return f"{round(value, 0 if abs(value) > 100 else 2):g}{SUFFIXES.get(unit, unit.partition(':')[2])}"


def _colour(value, settings):
    for mapping in settings.get("mappings", []):
        options = mapping["options"]
        if mapping["type"] == "regex" and re.match(options["pattern"].strip("/"), value):
            return options["result"]["color"]
        if value in options:
            return options[value]["color"]
    steps = settings["thresholds"]["steps"]
    passed = [step for step in steps[1:] if isinstance(value, int | float) and value >= step["value"]]
    return "#6e9fff" if "links" in settings else [steps[0], *passed][-1]["color"]


def _cell(tag, value, settings, style=""):
    return f"<{tag} style='color: {_colour(value, settings)}; {style}'>{_text(value, settings)}</{tag}>"


def _tiles(panel, row):
    size, named = f"font-size: {panel['options']['text']['valueSize']}px; margin: 6px", bool(panel["title"])
    tiles = (f"<div>{name * named}{_cell('p', value, config(panel, name), size)}</div>" for name, value in row.items())
    return f"<div class=tiles>{''.join(tiles)}</div>"


def _table(panel, rows):
    shown = {name: settings for name in rows[0] if not (settings := config(panel, name)).get("custom.hideFrom.viz")}
    head = "".join(f"<th style='width: {each.get('custom.width', 12) - 12 or ''}px'>{name}</th>" for name, each in shown.items())
    body = "".join(f"<tr>{''.join(_cell('td', row[name], each) for name, each in shown.items())}</tr>" for row in rows)
    return f"<table class={'wrap' if panel['fieldConfig']['defaults']['custom']['wrapText'] else 'cut'}><tr>{head}</tr>{body}</table>"


class _Chart:
    def __init__(self, view, panel, width, height):
        self.view, self.panel, self.step_s = view, panel, view.step_s(panel)
        self.custom, self.legend = panel["fieldConfig"]["defaults"]["custom"], panel["options"]["legend"]
        self.right = width - (220 if self.legend["calcs"] else 15)
        self.bottom = height - (60 if self.legend["calcs"] else 85)

    def drawn(self, series, regions):
        series = {name: {time: value for time, value in points.items() if value is not None} for name, points in series.items()}
        colours = {name: config(self.panel, name)["color"].get("fixedColor", SERIES[at % 8]) for at, name in enumerate(series)}
        colours = {name: {"text": "#ccccdc", "blue": "#368bfb"}.get(colour, colour) for name, colour in colours.items()}
        marks = [self._box(row["time"].timestamp(), row["timeend"].timestamp(), 5, self.bottom, "#8a8d9228") for row in regions]
        marks += self._states(series) if self.panel["type"] == "state-timeline" else self._values(series, colours)
        for fifth in range(5):
            time = self.view.since + fifth * (self.view.until - self.view.since) / 5
            marks.append(f"<text x={self._x(time)} y={self.bottom + 15}>{datetime.fromtimestamp(time, UTC):%H:%M:%S}</text>")
        return f"<svg width={self.right + 10} height={self.bottom + 20}>{''.join(marks)}</svg>{self._key(series, colours)}"

    def _x(self, time):
        share = (time - self.view.since) / (self.view.until - self.view.since)
        return self.custom["axisWidth"] + min(max(share, 0), 1) * (self.right - self.custom["axisWidth"])

    def _box(self, since, until, top, bottom, colour):
        return f"<path d='M{self._x(since)} {top}H{self._x(until)}V{bottom}H{self._x(since)}' fill='{colour}'/>"

    def _states(self, series):
        [(name, points)] = series.items()
        states, before = config(self.panel, name)["mappings"][0]["options"], None
        for time, code in sorted(points.items(), reverse=True):
            yield self._box(time, time + 1.2 * self.step_s, 10, self.bottom, states[str(code)]["color"])
        for time, code in points.items():
            yield f"<text x={self._x(time) + 4} y=60>{states[str(code)]['text'] * (code != before)}</text>"
            before = code

    def _values(self, series, colours):
        stacked, floors = "stacking" in self.custom, {}
        values = [value for points in series.values() for value in points.values()]
        if stacked:
            values = [sum(each.get(time, 0) for each in series.values()) for points in series.values() for time in points]
        values += [self.custom[key] for key in ("axisSoftMin", "axisSoftMax") if key in self.custom]
        low, high = min(values, default=0), max(values, default=0)

        def y(value):
            return self.bottom - (value - low) / (high - low or 1) * (self.bottom - 10)

        for value in (low, (low + high) / 2, high):
            yield f"<text x=4 y={y(value) + 4}>{_text(value, config(self.panel, ''))}</text>"
        if "thresholdsStyle" in self.custom:
            yield f"<path d='M75 {y(self.custom['axisSoftMax'])}H{self.right}' stroke=red stroke-dasharray=5 />"
        for name, points in series.items():
            if stacked:
                for time, value in points.items():
                    floors[time] = (floor := floors.get(time, 0)) + value
                    yield self._box(time, time + 0.9 * self.step_s, y(floors[time]), y(floor), colours[name])
            else:
                path = "".join(f"{'L' if time - self.step_s in points else 'M'}{self._x(time)} {y(value)}H{self._x(time + self.step_s)}" for time, value in points.items())
                yield f"<path d='{path}' stroke='{colours[name]}' stroke-width=2 stroke-linecap=round fill=none />"

    def _key(self, series, colours):
        newest = max((time for points in series.values() for time in points), default=None)

        def figures(points):
            values = points.values()
            known = {"sum": sum(values), "max": max(values, default=None), "last": points.get(newest)}
            return "".join(f" · {calc} {_text(known[calc], config(self.panel, ''))}" for calc in self.legend["calcs"])

        names = [f"<span><b style='color: {colours[name]}'>▬</b> {escape(name)}{figures(points)}</span>" for name, points in series.items()]
        if self.legend["calcs"]:
            return f"<div style='position: absolute; top: 40px; left: {self.right}px; font-size: 11px; line-height: 20px'>{'<br>'.join(names)}</div>"
        return f"<div>{' '.join(names) * self.legend['showLegend']}</div>"


def main(folder):
    if not (data := folder / "data").exists():
        seeded.seed(data)
    with sql_port(data) as url, psycopg.connect(url, autocommit=True) as connection:
        for view in seeded.views(connection):
            (path := folder / f"{view.name}.html").write_text(page(view, view.load(connection)))
            height = TOP + 100 + ROW * max(panel["gridPos"]["y"] + panel["gridPos"]["h"] for panel in view.dashboard["panels"])
            size, picture = f"--window-size={WIDTH},{height}", f"--screenshot={path.with_suffix('.png')}"
            output("chromium", "--headless", "--no-sandbox", "--hide-scrollbars", size, picture, path.absolute().as_uri())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
