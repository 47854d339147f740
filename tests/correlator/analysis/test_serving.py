"""Overloaded and slowed inference servers, from their metrics pages to the alert. The servers are constructed."""

import math
import random

import pytest
from click.testing import CliRunner

from stallscope_correlator.app.cli import main
from stallscope_correlator.app.pipeline import catch_up
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.store.records import put
from stallscope_correlator.store.writer import open_store
from tests.support.risks import ask
from tests.support.scenes import BEGAN, batches, edit, gaps, phase
from tests.support.servers import PRODUCTS, serving

each_product = pytest.mark.parametrize("product", PRODUCTS)
HOT = {"clock_reasons": 0x20, "sm_clock_mhz": 800, "temperature_c": 89}
INCIDENTS = "SELECT cause, owner, severity, part_kind, part FROM incidents"


@pytest.fixture
def analysed(tmp_path):
    with open_store(tmp_path) as store:

        def analyse(scene, *records):
            with store.change() as change:
                for each in records:
                    put(change, type(each), [each])
                store_batches(change, batches(list(scene)))
            catch_up(store, 600)
            return store

        yield analyse


def printed(store, *arguments):
    result = CliRunner().invoke(main, [*arguments, "--data", str(store.folder)], catch_exceptions=False)
    return " ".join(result.output.split())


def after(second, before, then):
    return lambda now: before if now < second else then


@each_product
def test_more_demand_than_it_can_serve_alerts_and_loses_no_gpu_time(analysed, product):
    store = analysed(serving(product, phase("lm", 210), after(60, 0.6, 1.25)))
    assert ask(store, "SELECT count(*) FROM stalls") == [(0,)]
    assert ask(store, INCIDENTS) == [("overload", "operations", "warning", "job", "7")]
    [(incident,)] = ask(store, "SELECT id FROM incidents")
    assert "stallscope explain 7 " in printed(store, "incidents", incident)
    assert "No stall in 210 GPU-seconds. Its server has been overloaded since" in printed(store, "explain", "7")


@each_product
@pytest.mark.parametrize(("cause", "gpu"), [("thermal", HOT), ("unknown", {})])
def test_a_slowed_server_has_its_cause_and_is_not_overloaded(analysed, product, cause, gpu):
    scene = phase("lm", 60) + phase("lm", 150, gpu=gpu)
    store = analysed(serving(product, scene, lambda second: 0.7, after(60, 1, 2.2)))
    assert ask(store, "SELECT cause FROM incidents") == [(cause,)]
    assert ask(store, "SELECT count(*) FROM risks") == [(0,)]
    explained = printed(store, "explain", "7")
    assert f"{cause} the server is slowed: " in explained
    assert ("the model's time for each request" if product == "triton" else "time between tokens") in explained


@each_product
def test_varying_load_raises_nothing(analysed, product):
    """Slow waves, noise, a lull, and bursts beyond its capacity. A polling helper always takes a whole CPU."""
    noise = random.Random(1)
    load = [(0.55 + 0.35 * math.sin(second / 25)) * noise.uniform(0.7, 1.3) for second in range(420)]
    load[:60], load[100:120], load[200:260], load[330:345] = [0.8] * 60, [1.6] * 20, [0.05] * 60, [2] * 15
    polling = {"busiest_helper_ms": 1000, "helper_cpu_ms": 1000, "read_call_kib": 0}
    scene = [
        edit([rows], gpu=gaps(min(0.2 + 1.5 * share, 1)))[0]
        for rows, share in zip(phase("lm", len(load), tasks=polling), load, strict=True)
    ]
    store = analysed(serving(product, scene, load.__getitem__))
    assert ask(store, "SELECT summary FROM stalls UNION ALL SELECT summary FROM risks") == []


def test_a_server_that_catches_up_after_a_fault_is_not_overloaded(analysed):
    scene = phase("lm", 60) + phase("lm", 90, gpu=HOT) + phase("lm", 120)
    store = analysed(serving("vllm", scene, lambda second: 0.8, lambda second: 2.5 if 60 <= second < 150 else 1))
    assert ask(store, "SELECT queued > 200 FROM progress ORDER BY time DESC LIMIT 1") == [(True,)]
    assert ask(store, "SELECT cause FROM incidents") == [("thermal",)]


def test_the_overload_of_a_pod_has_its_jobs_name_and_ends_with_the_pod(analysed):
    pod = "0a1b2c3d-0000-4000-8000-00000000beef"
    in_pod = {table: {"workload": f"/kubepods/pod{pod}"} for table in ("gpu_holder", "cgroup", "tasks", "progress")}
    scene = edit(serving("sglang", phase("lm", 150), lambda second: 1.5), **in_pod)
    scene += phase("idle", 110, gpu_holder={"workload": None, "pid": None}, cgroup=None, tasks=None)
    ran = {"cluster": "c", "job": "ns/chat", "attempt": 1, "start_time": BEGAN, "end_time": BEGAN + 150}
    store = analysed(scene, Job(state="completed", **ran), Grant(node="n1", gpus=1, workload=f"pod-{pod}", **ran))
    assert ask(store, f"SELECT part, epoch(end_time) - {BEGAN} FROM risks") == [("ns/chat", 150)]
    assert "Its server was overloaded from" in printed(store, "explain", "ns/chat")
