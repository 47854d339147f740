import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallscope_correlator.serving.web.time_axis import BY_THE_SECOND_UP_TO_S, MOST_POINTS, TimeSpan, raw_part, window

DAY = 86_400


@pytest.mark.parametrize(
    ("length_s", "nodes", "kept", "step_s"),
    [
        (200, 8, {}, 1),
        (400, 8192, {}, 1),
        (1800, 8, {}, 10),
        (600, 1024, {}, 5),
        (1800, 1024, {}, 60),
        (DAY, 8, {}, 600),
        (DAY, 1024, {}, 3600),
        (30 * DAY, 1024, {}, 3 * 3600),
        (200, 8, {"raw_from": 2 * DAY}, 60),
        (200, 8, {"minutes_from": 2 * DAY}, 3600),
    ],
)
def test_the_step_follows_length_size_and_retention(length_s, nodes, kept, step_s):
    assert window(DAY, DAY + length_s, min(nodes, 64), nodes, **kept).step_s == step_s


@pytest.mark.parametrize(("spans", "kept"), [([(51, 120), (121, 260)], (50, 260)), ([(1, 100)], None), ([], None)])
def test_raw_rows_that_retention_has_left_are_used_if_they_cover_half_of_the_range(spans, kept):
    assert raw_part(0, 300, spans) == kept


@given(st.integers(0, 2**32), st.integers(1, 2**32), st.integers(0, 10_000))
def test_a_window_covers_its_range_in_few_points(since, length_s, nodes):
    made = window(since, since + length_s, nodes, nodes)

    assert made.since <= since < since + length_s <= made.until
    assert 1 <= made.points <= max(MOST_POINTS + 1, BY_THE_SECOND_UP_TO_S)


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        (TimeSpan(), (100, 200)),
        (TimeSpan(150), (150, 200)),
        (TimeSpan(300), (300, 360)),
        (TimeSpan(until=90), (30, 90)),
    ],
)
def test_a_range_is_never_empty(span, expected):
    assert span.or_else(100, 200) == expected
