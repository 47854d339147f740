import pytest

from stallscope_correlator.app.demo import cluster_file


@pytest.fixture
def world():
    return cluster_file.world(cluster_file.load(), 1_800_000_000)
