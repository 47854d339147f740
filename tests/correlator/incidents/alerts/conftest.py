import pytest

from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.store.writer import open_store
from tests.support.incidents import Site, T

NASTY = "=<b>\"a\"</b> `x` $(y) 'z'\n@channel <!here>"


@pytest.fixture
def stalled(tmp_path):
    """Job 7, with a name that means something to every reader, has just paged because of a hot GPU."""
    with open_store(tmp_path / "data") as store:
        site = Site(store)
        site.put(
            Job(cluster="c", job="7", attempt=T, state="running", name=NASTY, owner="ada", gpu_model="NVIDIA H200"),
            ClusterState(cluster="c", scheduler="slurm", status="ok", start_time=T),
            NodeState(cluster="c", node="n1", state="available", start_time=T),
        )
        site.append("gpu_info", [{"time": T, "node": "n1.lan", "gpu": "GPU-1", "serial": "165", "pci_address": "0:18"}])
        site.hot = {
            "cause": "thermal",
            "summary": "GPU 1 is hot",
            "part_kind": "gpu",
            "part": "GPU-1",
            "node": "n1.lan",
        }
        site.stalled(0, 50, evidence=["temperature: 91 °C (normal 64 °C)"], **site.hot)
        site.step(50)
        yield site
