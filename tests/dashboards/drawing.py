"""Draws each dashboard's real results in its layout: `python -m tests.dashboards.drawing FOLDER`.

It is a sketch for judging content and room, and is not how Grafana draws. It writes a page and a picture for each.
"""

import re
import sys
from html import escape
from pathlib import Path

import psycopg

from tests.dashboards import seeded
from tests.dashboards.charts import Chart
from tests.dashboards.formats import config, text
from tests.support.commands import output
from tests.support.postgres import sql_port

WIDTH, ROW, GAP, TOP = 1600, 38, 8, 70
STYLE = """
body { background: #111217; color: #ccccdc; font: 13px sans-serif; margin: 8px } nav { line-height: 28px }
section { position: absolute; background: #181b1f; overflow: hidden } h2 { font-size: 14px; margin: 8px }
table { border-collapse: collapse; table-layout: fixed; width: 100% } th { text-align: left; color: #9a9aa8 }
td, th { padding: 8px 6px; border-bottom: 1px solid #2a2d33; overflow: hidden; white-space: nowrap }
aside { position: absolute; top: 40px; font-size: 11px; line-height: 20px }
.wrap td { white-space: normal } .tiles { display: flex; justify-content: space-around; text-align: center }
.empty { text-align: center; color: #8a8d92; margin: 40px } text { fill: #ccccdc; font-size: 11px }
span { margin: 0 8px; display: inline-block }
"""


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
        body = Chart(view, panel, width, height).drawn(result, regions)
    title = f"<h2>{escape(panel['title'].replace('$by', view.values.get('by', '')))}</h2>" if panel["title"] else ""
    place = f"left: {x * WIDTH / 24 + 4}px; top: {y * ROW + TOP}px; width: {width}px; height: {height}px"
    return f"<section style='{place}'>{title}{body}</section>"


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
    return f"<{tag} style='color: {_colour(value, settings)}; {style}'>{text(value, settings)}</{tag}>"


def _tiles(panel, row):
    size, named = f"font-size: {panel['options']['text']['valueSize']}px; margin: 6px", bool(panel["title"])
    tiles = (f"<div>{name * named}{_cell('p', value, config(panel, name), size)}</div>" for name, value in row.items())
    return f"<div class=tiles>{''.join(tiles)}</div>"


def _table(panel, rows):
    shown = {name: settings for name in rows[0] if not (settings := config(panel, name)).get("custom.hideFrom.viz")}
    head = "".join(
        f"<th style='width: {each.get('custom.width', 12) - 12 or ''}px'>{name}</th>" for name, each in shown.items()
    )
    body = "".join(f"<tr>{''.join(_cell('td', row[name], each) for name, each in shown.items())}</tr>" for row in rows)
    wraps = panel["fieldConfig"]["defaults"]["custom"]["wrapText"]
    return f"<table class={'wrap' if wraps else 'cut'}><tr>{head}</tr>{body}</table>"


def main(folder):
    if not (data := folder / "data").exists():
        seeded.seed(data)
    with sql_port(data) as url, psycopg.connect(url, autocommit=True) as connection:
        for view in seeded.views(connection):
            (path := folder / f"{view.name}.html").write_text(page(view, view.load(connection)))
            height = (
                TOP
                + 100
                + ROW * max(panel["gridPos"]["y"] + panel["gridPos"]["h"] for panel in view.dashboard["panels"])
            )
            size, picture = f"--window-size={WIDTH},{height}", f"--screenshot={path.with_suffix('.png')}"
            output(
                "chromium", "--headless", "--no-sandbox", "--hide-scrollbars", size, picture, path.absolute().as_uri()
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
