import pytest

from stallscope_correlator.store.writer import open_store


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as opened:
        yield opened
