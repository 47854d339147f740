import pytest
from stallscope_correlator.analysis.attribution.blame.cover import Part, shared_by

# Two leaves of four ports make a rail, and the spine has eight more.
PARTS = {Part("port", str(port)): {port} for port in range(16)} | {
    Part("leaf", "a"): set(range(4)),
    Part("leaf", "b"): set(range(4, 8)),
    Part("rail", "r"): set(range(8)),
    Part("spine", "s"): set(range(16)),
}


@pytest.mark.parametrize(
    ("own", "others", "named"),
    [
        pytest.param({0: 1}, [], "0", id="one port"),
        pytest.param({0: 1}, [9], "0", id="whatever is wrong elsewhere"),
        pytest.param({0: 1}, [1, 2, 3], "a", id="its leaf, by other jobs' ports"),
        pytest.param({0: 1, 1: 1, 2: 1, 3: 1, 4: 0.3}, [], "a", id="though some trouble spills over"),
        pytest.param({0: 1, 1: 1}, [2, 3, 4, 5, 6], "r", id="the rail, when its other leaf has it too"),
        pytest.param({0: 1, 4: 1, 9: 1}, [], None, id="nothing, when they share only what most others share"),
    ],
)
def test_the_part_that_troubled_devices_share_and_sound_ones_do_not(own, others, named):
    found = shared_by(PARTS, {*own, *others}, own)
    assert (found and found.name) == named


def test_neither_of_two_parts_with_the_very_same_devices_is_named():
    everywhere = dict.fromkeys(range(16), 1)
    assert shared_by(PARTS, {*everywhere}, everywhere) == Part("spine", "s")
    assert shared_by(PARTS | {Part("spine", "t"): {*everywhere}}, {*everywhere}, everywhere) is None
