import pytest

from stallscope_correlator.store.writer import open_store
from tests.support.doctor import Patient


@pytest.fixture
def patient(tmp_path):
    with open_store(tmp_path / "data") as store:
        yield Patient(store)
