"""Turns plots into SVG paths. They stretch to any width, so that a phone shows the whole axis."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from itertools import groupby
from typing import NamedTuple

from stallscope_correlator.serving.reports.charts.axes import time_ticks, value_ticks
from stallscope_correlator.serving.web.layers import DeviceRange, Layers, Plot
from stallscope_correlator.serving.web.measures import EXPECTED, LAYER_OF_CAUSE, LAYERS, MEASURES

WIDTH, HEIGHT = 1000, 100
THINNEST_SHADE = 1.5
MOST_TICKS = 6


class SvgPaths(NamedTuple):
    side: str
    band: str
    line: str


class ChartRow(NamedTuple):
    plot: Plot
    top: float
    drawn: list[SvgPaths]


class ChartGroup(NamedTuple):
    title: str
    rows: list[ChartRow]
    zeros: list[str]
    """The titles of what was zero whenever it was read."""
    unread: list[str]


class Chart:
    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.points = (layers.until - layers.since) // layers.step_s
        ticks = list(time_ticks(layers.since, layers.until, UTC).items())
        self.ticks = [(self._x(time), label) for time, label in ticks[:: 1 + len(ticks) // (MOST_TICKS + 1)]]
        self.has_culprit = any(plot.culprit for plot in layers.plots)
        self.shades = dict(self._shades())

    def groups(self) -> Iterator[ChartGroup]:
        """The work, then the layers of the leading cause and of a feed or loop at fault, and then the others."""
        leading = [LAYER_OF_CAUSE.get(shade.cause, "work") for shade in self.layers.shades[:1]]
        leading += [plot.layer for plot in self.layers.plots if plot.culprit and plot.device in ("feed", "loop")]
        for layer in dict.fromkeys(["work", *leading, *LAYERS]):
            plots = [plot for plot in self.layers.plots if plot.layer == layer]
            zeros = [plot for plot in plots if layer != "work" and not _highest(plot)]
            rows = [_row(plot) for plot in plots if plot not in zeros]
            read = {plot.name for plot in plots}
            unread = [each.title for name, each in EXPECTED.items() if each.layer == layer and name not in read]
            if plots or layer in self.layers.not_measured:
                yield ChartGroup(LAYERS[layer], rows, [plot.title for plot in zeros], unread)

    def _shades(self) -> Iterator[tuple[str, str]]:
        """One outline for each cause."""
        seen = (each for each in self.layers.shades if each.end > self.layers.since and each.start < self.layers.until)
        for cause, shades in groupby(sorted(seen, key=lambda each: each.cause), key=lambda each: each.cause):
            edges = ((self._x(each.start), self._x(each.end)) for each in shades)
            yield cause, "".join(f"M{a} 0H{max(b, a + THINNEST_SHADE):g}V{HEIGHT}H{a}Z" for a, b in edges)

    def _x(self, time: float) -> float:
        share = (time - self.layers.since) / (self.layers.until - self.layers.since)
        return round(min(1.0, max(0.0, share)) * WIDTH, 1)


def _highest(plot: Plot) -> float:
    return max(value or 0 for devices in (plot.peers, plot.culprit) if devices for value in devices.high)


def _row(plot: Plot) -> ChartRow:
    top = value_ticks(max(_highest(plot), MEASURES[plot.name].least_top))[-1]
    sides = {"peers": plot.peers, "culprit": plot.culprit}
    return ChartRow(plot, top, [_drawn(side, devices, top) for side, devices in sides.items() if devices])


def _drawn(side: str, devices: DeviceRange, top: float) -> SvgPaths:
    """Here x counts steps. Each run of measured ones is a shape of its own, which leaves gaps open."""
    low, median, high = (
        [round(HEIGHT - (value or 0) / top * HEIGHT) for value in values]
        for values in (devices.low, devices.median, devices.high)
    )
    band = line = ""
    for measured, steps in groupby(range(len(median)), key=lambda step: devices.median[step] is not None):
        if measured:
            first, *_, last = [*(run := list(steps)), run[-1] + 1]
            line += f"M{first} {median[first]}{_stairs(median[first:last], 1)}"
            band += f"M{first} {high[first]}{_stairs(high[first:last], 1)}{_stairs(low[first:last][::-1], -1)}Z"
    return SvgPaths(side, band if devices.devices > 1 else "", line)


def _stairs(heights: Sequence[int], direction: int) -> str:
    return "".join(f"V{height}h{direction * len(list(alike))}" for height, alike in groupby(heights))
