import pytest

from stallscope_correlator.app.demo import cluster_file


@pytest.fixture
def demo():
    return cluster_file.start(cluster_file.load(), 1_800_000_000)
