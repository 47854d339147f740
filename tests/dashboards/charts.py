"""Sketches a time series or a state timeline as SVG."""

from datetime import UTC, datetime
from html import escape
from itertools import pairwise


class Chart:
    def __init__(self, view, panel, width, height):
        self.view, self.panel = view, panel
        self.custom, self.legend = panel["fieldConfig"]["defaults"]["custom"], panel["options"]["legend"]
        self.right = width - (260 if self.legend["placement"] == "right" else 15)
        self.bottom = height - (60 if self.legend["placement"] == "right" or not self.legend["showLegend"] else 85)

    def drawn(self, frame, fields, regions):
        """`fields` is what `displayed` gives for the frame."""
        times, *values = (field["values"] for field in frame["fields"])
        starts = [time / 1000 for time in times]
        step_s = min((later - earlier for earlier, later in pairwise(starts)), default=60)
        series = [
            (
                field,
                [(start, start + step_s, *point) for start, *point in zip(starts, own, field["cells"], strict=True)],
            )
            for field, own in zip(fields, values, strict=True)
        ]
        series = [(field, [point for point in points if point[2] is not None]) for field, points in series]
        marks = [
            self._box(row["time"].timestamp(), row["timeend"].timestamp(), 5, self.bottom, "#8a8d9228")
            for row in regions
        ]
        is_timeline = self.panel["type"] == "state-timeline"
        marks += self._states(series) if is_timeline else self._values(series)
        for fifth in range(5):
            time = self.view.since + fifth * (self.view.until - self.view.since) / 5
            marks.append(
                f"<text x={self._x(time)} y={self.bottom + 15}>{datetime.fromtimestamp(time, UTC):%H:%M:%S}</text>"
            )
        key = "" if is_timeline else self._key(fields)
        return f"<svg width={self.right + 10} height={self.bottom + 20}>{''.join(marks)}</svg>{key}"

    def _x(self, time):
        share = (time - self.view.since) / (self.view.until - self.view.since)
        return self.custom["axisWidth"] + min(max(share, 0), 1) * (self.right - self.custom["axisWidth"])

    def _box(self, since, until, top, bottom, colour):
        return f"<path d='M{self._x(since)} {top}H{self._x(until)}V{bottom}H{self._x(since)}' fill='{colour}'/>"

    def _states(self, series):
        height = self.bottom / len(series)
        for row, (field, points) in enumerate(series):
            yield f"<text x=4 y={(row + 0.7) * height}>{escape(field['name'])}</text>"
            for since, until, _, cell in points:
                yield self._box(since, until, row * height, (row + 0.9) * height, cell["colour"])

    def _values(self, series):
        stacked, tops = "stacking" in self.custom, {}
        every = [point for _, points in series for point in points]
        for since, _, value, _ in every:
            tops[since] = value + tops.get(since, 0) if stacked else max(value, tops.get(since, value))
        soft = [self.custom[key] for key in ("axisSoftMin", "axisSoftMax") if key in self.custom]
        low, high = min([point[2] for point in every] + soft, default=0), max([*tops.values(), *soft], default=0)

        def y(value):
            return self.bottom - (value - low) / (high - low or 1) * (self.bottom - 10)

        for *_, value, cell in (pick(every, key=lambda point: point[2]) for pick in (min, max) if every):
            yield f"<text x=4 y={y(value) + 4}>{escape(cell['text'])}</text>"
        floors = {}
        for field, points in series:
            path, joined_until = "", 0
            for since, until, value, _ in points:
                if stacked:
                    floors[since] = (floor := floors.get(since, 0)) + value
                    yield self._box(since, since + 0.9 * (until - since), y(floors[since]), y(floor), field["colour"])
                else:
                    path += f"{'L' if since <= joined_until else 'M'}{self._x(since)} {y(value)}H{self._x(until)}"
                    joined_until = max(until, since + self.custom.get("spanNulls", 0) / 1000)
            yield f"<path d='{path}' stroke='{field['colour']}' fill=none />"

    def _key(self, fields):
        names = [f"<span><b style='color: {field['colour']}'>▬</b> {escape(field['name'])}</span>" for field in fields]
        if self.legend["placement"] == "right":
            return f"<aside style='left: {self.right}px'>{'<br>'.join(names)}</aside>"
        return f"<div>{' '.join(names)}</div>"
