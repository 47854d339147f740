"""Sketches each dashboard's real results in its layout: `python -m tests.dashboards.drawing FOLDER`.

It is for judging content and space, and is not how Grafana draws. It writes a page and a picture for each, with all
rows opened.
"""

import math
import sys
from html import escape
from pathlib import Path

from tests.dashboards import seeded
from tests.dashboards.charts import Chart
from tests.dashboards.display import displayed
from tests.dashboards.grafana import panels
from tests.support.commands import output

WIDTH, ROW, GAP, TOP = 1600, 38, 8, 70
STYLE = """
body { background: #111217; color: #ccccdc; font: 13px sans-serif; margin: 8px } nav { line-height: 28px }
section { position: absolute; background: #181b1f; overflow: hidden } h2 { font-size: 14px; margin: 8px }
table { border-collapse: collapse; table-layout: fixed; width: 100% } th { text-align: left; color: #9a9aa8 }
td, th { padding: 8px 6px; border-bottom: 1px solid #2a2d33; overflow: hidden; white-space: nowrap }
aside { position: absolute; top: 40px; font-size: 11px; line-height: 20px }
.wrap td { white-space: normal } .tiles { display: grid; gap: 2px; text-align: center } .tiles p { margin: 6px }
.empty { text-align: center; color: #8a8d92; margin: 40px } text { fill: #ccccdc; font-size: 11px }
span { margin: 0 8px; display: inline-block } svg { shape-rendering: crispEdges }
"""


def page(view, found, shown):
    """The HTML and its height. `found` and `shown` have each panel's result and what is displayed of it, by title."""
    regions = [row for title, result in found.items() if title.startswith("annotation") for row in result.rows]
    parts, pushed_down = [], 0
    for each in view.dashboard["panels"]:
        for panel in [each, *each.get("panels", [])]:
            x, y, w, h = (panel["gridPos"][key] for key in "xywh")
            width, height, top = w * WIDTH / 24 - GAP, h * ROW - GAP, (y + pushed_down) * ROW + TOP
            title, body = panel["title"], ""
            if panel["type"] != "row":
                body = _body(view, panel, found[title].frame, shown[title], regions, width, height)
            place = f"left: {x * WIDTH / 24 + 4}px; top: {top}px; width: {width}px; height: {height}px"
            parts.append(f"<section style='{place}'>{f'<h2>{escape(title)}</h2>' * bool(title)}{body}</section>")
        if opened := [panel["gridPos"] for panel in each.get("panels", [])]:
            pushed_down += max(place["y"] + place["h"] for place in opened) - each["gridPos"]["y"] - 1
    links = " | ".join(link["title"] for link in view.dashboard["links"])
    bar = f"<nav><b>{view.dashboard['title']}</b><br>{links}</nav>"
    return f"<!doctype html><meta charset=utf-8><style>{STYLE}</style>{bar}{''.join(parts)}", top + height


def _body(view, panel, frame, shown, regions, width, height):
    if "message" in shown:
        return f"<p class=empty>{escape(shown['message'])}</p>"
    if "tiles" in shown:
        return _tiles(panel["options"], shown["tiles"])
    if panel["type"] == "table":
        return _table(panel["fieldConfig"]["defaults"]["custom"]["wrapText"], shown["fields"])
    return Chart(view, panel, width, height).drawn(frame, shown["fields"], regions)


def _tiles(options, tiles):
    is_map = options["reduceOptions"].get("values")
    paint = "color: black; background" if is_map else f"font-size: {options['text']['valueSize']}px; color"
    cells = (
        f"<div>{escape(tile.get('title', '')) * (options['textMode'] != 'value')}"
        f"<p style='{paint}: {tile['colour']}'>{escape(tile['text'])}</p></div>"
        for tile in tiles
    )
    across = math.ceil(math.sqrt(4 * len(tiles))) if is_map else len(tiles)
    return f"<div class=tiles style='grid-template-columns: repeat({across}, 1fr)'>{''.join(cells)}</div>"


def _table(wraps, fields):
    def cell(each):
        return f"<td style='color: {'#6e9fff' if each['links'] else each['colour']}'>{escape(each['text'])}</td>"

    head = "".join(f"<th style='width: {each.get('width', 12) - 12 or ''}px'>{each['name']}</th>" for each in fields)
    rows = zip(*(field["cells"] for field in fields), strict=True)
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return f"<table class={'wrap' if wraps else 'cut'}><tr>{head}</tr>{body}</table>"


def draw(view, connection, path):
    found = view.load(connection)
    shown = displayed((panel, found[panel["title"]].frame) for panel in panels(view.dashboard))
    html, height = page(
        view, found, dict(zip((panel["title"] for panel in panels(view.dashboard)), shown, strict=True))
    )
    path.write_text(html)
    size, picture = f"--window-size={WIDTH},{height + 120}", f"--screenshot={path.with_suffix('.png')}"
    output("chromium", "--headless", "--no-sandbox", "--hide-scrollbars", size, picture, path.absolute().as_uri())


def main(folder):
    if not (data := folder / "data").exists():
        seeded.seed(data)
    with seeded.connected(data) as connection:
        for view in seeded.views(connection):
            draw(view, connection, folder / f"{view.name}.html")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
