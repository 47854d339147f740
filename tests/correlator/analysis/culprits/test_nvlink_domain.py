"""Constructed: two NVLink domains of two nodes each, with a job on each node."""

import pytest

from stallscope_collector.tables.gpu import GpuCounters, GpuInfo
from stallscope_correlator.app.pipeline import catch_up
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.store.writer import open_store
from tests.support.risks import ask
from tests.support.scenes import adding, batches, edit, on_gpus, phase


def node(number, has_lost_links):
    def gpu(name, seconds, up):
        scene = phase(name, seconds, gpu_counters=None, gpu_info=None)
        links = {"interval_ms": 1000, "nvlinks": 18, "nvlinks_up": up, "nvlinks_lost": 18 - up}
        counters = [GpuCounters(gpu=f"GPU-{index}", **links) for index in (0, 1)]
        domains = [GpuInfo(gpu=f"GPU-{index}", nvlink_domain=f"rack{number // 2}.1") for index in (0, 1)]
        return adding(on_gpus(scene, scene), *counters, *domains)

    scene = gpu("nccl", 60, 18) + (gpu("slow peer", 200, 16) if has_lost_links else gpu("nccl", 200, 18))
    return edit(scene, **{table: {"workload": f"/job_{number}"} for table in ("gpu_holder", "cgroup", "tasks")})


@pytest.mark.parametrize(("hit", "culprit"), [((0, 1), ("nvlink_domain", "rack0.1")), ((0,), ("node", "n0"))])
def test_links_that_drop_across_a_domain_are_one_incident_that_names_it(tmp_path, hit, culprit):
    with open_store(tmp_path) as store:
        with store.change() as change:
            store_batches(change, (each for n in range(4) for each in batches(node(n, n in hit), f"n{n}")))
        catch_up(store, 600)
        assert ask(store, "SELECT cause, part_kind, part FROM stalls") == [("hardware", *culprit)] * len(hit)
        incidents = ask(store, "SELECT part_kind, part, jobs, risks FROM incidents WHERE phase <> 'merged'")
        assert incidents == [(*culprit, len(hit), ["nvlink_down"])]
