import pytest

from stallscope_correlator.demo import script


@pytest.fixture
def world():
    return script.world(script.load(), 1_800_000_000)
