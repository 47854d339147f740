from stallscope_correlator.serving.web.chart_layout import Chart
from stallscope_correlator.serving.web.layers import DeviceRange, Layers, Plot, StallSpan
from stallscope_correlator.serving.web.measures import LAYERS


def plot(name, layer, median, high=None):
    return Plot(name, layer, name, "%", "node", None, DeviceRange(2, median, median, high or median))


def groups(*plots, shades=()):
    return {each.title: each for each in Chart(Layers(0, 4, 1, list(plots), list(shades), list(LAYERS))).groups()}


def test_a_gap_breaks_the_line_and_the_band():
    [strip] = groups(plot("cpu_busy", "cpu", [50, None, 20, 20], [100, None, 30, 40]))["CPU and memory"].rows

    assert strip.drawn == [("peers", "M0 0V0h1V50h-1ZM2 70V70h1V60h1V80h-2Z", "M0 50V50h1M2 80V80h2")]


def test_zero_is_told_from_unread_and_no_progress_is_still_drawn():
    found = groups(plot("progress", "work", [0] * 4), plot("cpu_pressure", "cpu", [0, None, 0, 0]))

    assert len(found["Work"].rows) == 1
    assert found["CPU and memory"][1:] == ([], ["cpu_pressure"], ["CPUs busy", "Memory pressure"])


def test_the_layer_of_the_leading_cause_follows_the_work():
    assert list(groups(shades=[StallSpan("storage", 1, 2), StallSpan("network", 2, 3)]))[:3] == [
        "Work",
        "Storage",
        "GPU",
    ]
