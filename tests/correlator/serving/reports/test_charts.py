from datetime import UTC, datetime
from itertools import combinations
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from stallscope_correlator.serving.reports.charts import Bar, BarChart, ChartSeries, Region, TimeChart
from stallscope_correlator.serving.reports.charts.axes import figure, time_ticks, value_ticks
from stallscope_correlator.serving.reports.colours import CAPACITY_COLOURS, COLOURS

SIGHTS = {  # From Machado, Oliveira and Fernandes (2009), for linear RGB.
    "all cones": np.eye(3),
    "no red": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "no green": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "no blue": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]])


def drawn(chart):
    return ElementTree.fromstring(chart.__html__())


def test_a_line_has_a_gap_where_nothing_was_measured_and_regions_are_cut_to_the_axis():
    regions = [Region("stall", "red", -50, 10), Region("later", "blue", 90, 99)]
    svg = drawn(
        TimeChart("t", "W", [0, 10, 20, 30, 40], [ChartSeries("<b>", "green", [0, 10, None, 5])], regions=regions)
    )
    paths = {path.findtext("title"): path.get("d") for path in svg.iter("path") if path.findtext("title")}
    assert paths == {"<b>": "M64.0 216.0H292.0L292.0 18.0H520.0M748.0 117.0H976.0", "stall": "M64.0 18H292.0V216H64.0Z"}


def test_a_chart_without_values_says_so():
    assert "Not measured" in TimeChart("t", "W", [0, 10], stacks=[ChartSeries("a", "red", [None])]).__html__()


def test_bars_stack_their_parts_and_a_missing_bar_is_not_zero():
    bars = [Bar("<i>", {"b": 3, "a": 1}, limit=10), Bar("dark", {"a": None})]
    svg = drawn(BarChart("t", "kW", bars, {"a": "red", "b": "blue", "unused": "green"}))
    tracks = [each for each in svg.iter("div") if each.get("class") == "track"]
    assert [part.get("style") for track in tracks for part in track.iter("i")] == [
        "width: 10.0%; background: red",
        "width: 30.0%; background: blue",
    ]
    assert [each.text for each in svg.iter("div") if each.get("class") == "label"] == ["<i>", "dark"]
    assert [track.findtext("span") for track in tracks] == ["4 of 10", "not measured"]
    assert ["".join(item.itertext()) for item in svg.iter("li")] == ["a", "b", "limit"]


def test_axes_have_round_ticks():
    assert [[*map(figure, value_ticks(top))][-2:] for top in (0, 0.007, 100, 8192)] == [
        ["0", "1"],
        ["0.006", "0.008"],
        ["80", "100"],
        ["8,000", "10,000"],
    ]
    start = datetime(2026, 1, 31, 17, 10, tzinfo=UTC).timestamp()
    ticks = [[*time_ticks(start, start + length, ZoneInfo("Asia/Kolkata")).values()][:3] for length in (40, 3e4, 3e7)]
    assert ticks == [
        ["22:40:00", "22:40:05", "22:40:10"],
        ["23:00", "1 Feb", "01:00"],
        ["Mar 2026", "May 2026", "Jul 2026"],
    ]


def lab(colour, sight):
    coded = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255
    linear = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    x, y, z = np.cbrt(TO_XYZ @ np.clip(np.array(sight) @ linear, 0, 1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("sight", SIGHTS)
@pytest.mark.parametrize("palette", [COLOURS, CAPACITY_COLOURS])
def test_colours_stay_apart_from_each_other_and_from_both_backgrounds(palette, sight):
    seen = {
        name: lab(colour, SIGHTS[sight]) for name, colour in (palette | {"light": "#ffffff", "dark": "#15181c"}).items()
    }
    assert [pair for pair in combinations(seen, 2) if np.linalg.norm(seen[pair[0]] - seen[pair[1]]) < 14] == []
