"""A sketch of a time series or a state timeline, as SVG."""

from datetime import UTC, datetime
from html import escape

from stallscope_correlator.serving.reports.colours import SERIES
from tests.dashboards.formats import config, text


class Chart:
    def __init__(self, view, panel, width, height):
        self.view, self.panel, self.step_s = view, panel, view.step_s(panel)
        self.custom, self.legend = panel["fieldConfig"]["defaults"]["custom"], panel["options"]["legend"]
        self.right = width - (220 if self.legend["calcs"] else 15)
        self.bottom = height - (60 if self.legend["calcs"] else 85)

    def drawn(self, series, regions):
        series = {
            name: {time: value for time, value in points.items() if value is not None}
            for name, points in series.items()
        }
        colours = {
            name: config(self.panel, name)["color"].get("fixedColor", SERIES[at % 8]) for at, name in enumerate(series)
        }
        colours = {name: {"text": "#ccccdc", "blue": "#368bfb"}.get(colour, colour) for name, colour in colours.items()}
        marks = [
            self._box(row["time"].timestamp(), row["timeend"].timestamp(), 5, self.bottom, "#8a8d9228")
            for row in regions
        ]
        marks += self._states(series) if self.panel["type"] == "state-timeline" else self._values(series, colours)
        for fifth in range(5):
            time = self.view.since + fifth * (self.view.until - self.view.since) / 5
            marks.append(
                f"<text x={self._x(time)} y={self.bottom + 15}>{datetime.fromtimestamp(time, UTC):%H:%M:%S}</text>"
            )
        return (
            f"<svg width={self.right + 10} height={self.bottom + 20}>{''.join(marks)}</svg>{self._key(series, colours)}"
        )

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
            values = [
                sum(each.get(time, 0) for each in series.values()) for points in series.values() for time in points
            ]
        values += [self.custom[key] for key in ("axisSoftMin", "axisSoftMax") if key in self.custom]
        low, high = min(values, default=0), max(values, default=0)

        def y(value):
            return self.bottom - (value - low) / (high - low or 1) * (self.bottom - 10)

        for value in (low, (low + high) / 2, high):
            yield f"<text x=4 y={y(value) + 4}>{text(value, config(self.panel, ''))}</text>"
        if "thresholdsStyle" in self.custom:
            yield f"<path d='M75 {y(self.custom['axisSoftMax'])}H{self.right}' stroke=red stroke-dasharray=5 />"
        for name, points in series.items():
            if stacked:
                for time, value in points.items():
                    floors[time] = (floor := floors.get(time, 0)) + value
                    yield self._box(time, time + 0.9 * self.step_s, y(floors[time]), y(floor), colours[name])
            else:
                path = "".join(
                    self._step(time, y(value), time - self.step_s in points) for time, value in points.items()
                )
                yield f"<path d='{path}' stroke='{colours[name]}' stroke-width=2 fill=none />"

    def _step(self, time, y, goes_on):
        return f"{'L' if goes_on else 'M'}{self._x(time)} {y}H{self._x(time + self.step_s)}"

    def _key(self, series, colours):
        newest = max((time for points in series.values() for time in points), default=None)

        def figures(points):
            values = points.values()
            known = {"sum": sum(values), "max": max(values, default=None), "last": points.get(newest)}
            return "".join(f" · {calc} {text(known[calc], config(self.panel, ''))}" for calc in self.legend["calcs"])

        names = [
            f"<span><b style='color: {colours[name]}'>▬</b> {escape(name)}{figures(points)}</span>"
            for name, points in series.items()
        ]
        if self.legend["calcs"]:
            return f"<aside style='left: {self.right}px'>{'<br>'.join(names)}</aside>"
        return f"<div>{' '.join(names) * self.legend['showLegend']}</div>"
