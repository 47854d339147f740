from types import SimpleNamespace

import numpy as np
import pytest

from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.analysis.culprits.shared_part import Anomaly

# Two leaves of four ports make a rail, and the spine has eight more.
PARTS = {Part("port", str(port)): [port] for port in range(16)} | {
    Part("leaf", "a"): range(4),
    Part("leaf", "b"): range(4, 8),
    Part("rail", "r"): range(8),
    Part("spine", "s"): range(16),
}


def shared_part(own, others=(), parts=PARTS):
    values = np.array([own.get(port, port in others) for port in range(16)], float)
    pairs = np.array([(row, port) for row, ports in enumerate(parts.values()) for port in ports])
    devices = SimpleNamespace(values=values, is_in_use=np.ones(16, bool), memberships=(list(parts), *pairs.T))
    return Anomaly(devices, list(own), 0).shared_part()


@pytest.mark.parametrize(
    ("own", "others", "named"),
    [
        pytest.param({0: 1}, [], "0", id="one port"),
        pytest.param({0: 1}, [9], "0", id="whatever is wrong elsewhere"),
        pytest.param({0: 1}, [1, 2, 3], "a", id="its leaf, by other jobs' ports"),
        pytest.param({0: 1, 1: 1, 2: 1, 3: 1, 4: 0.3}, [], "a", id="though another is a little affected"),
        pytest.param({0: 1, 1: 1}, [2, 3, 4, 5, 6], "r", id="the rail, when its other leaf has it too"),
        pytest.param({0: 1, 4: 1, 9: 1}, [], None, id="nothing, when they share only what most others share"),
    ],
)
def test_the_part_that_affected_devices_share_and_healthy_ones_do_not(own, others, named):
    found = shared_part(own, others)
    assert (found and found.name) == named


def test_neither_of_two_parts_with_the_very_same_devices_is_named():
    everywhere = dict.fromkeys(range(16), 1)
    assert shared_part(everywhere) == Part("spine", "s")
    assert shared_part(everywhere, parts=PARTS | {Part("spine", "t"): range(16)}) is None
