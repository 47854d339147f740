from prometheus_client.parser import text_string_to_metric_families

from stallscope_collector.clock import SharedClock
from stallscope_collector.metrics import AgentMetrics
from stallscope_collector.sender import Sender
from stallscope_collector.service import metrics_app
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.spool import Spool
from stallscope_collector.wire import Stamped
from tests.collector.batches import batch
from tests.collector.nodes import START, gpu, machine


async def test_metrics_are_in_base_units_and_leave_out_what_is_unknown(aiohttp_client, tmp_path):
    probes, spool, clock = SourceRunners(), Spool(tmp_path, 4096), SharedClock(lambda: START, lambda: 0)
    metrics = AgentMetrics(probes, spool, Sender(None, "", spool, clock), clock)
    client = await aiohttp_client(metrics_app(metrics))

    async def scrape():
        families = text_string_to_metric_families(await (await client.get("/metrics")).text())
        samples = (sample for family in families for sample in family.samples)
        return {" ".join([s.name.removeprefix("stallscope_"), *s.labels.values()]): s.value for s in samples}

    assert "agent_clock_offset_seconds" not in await scrape()
    clock.observe(0, 90, 90, 0)
    spool.add(batch(1))
    spool.add(batch(2))
    gpus = [gpu(answers={"nvmlDeviceGetClockInfo(1)": 1500})]
    metrics.observe(Stamped(START, row) for row in probes.sample_in_turn(machine(gpus=gpus), START))
    scraped = await scrape()
    assert {name: round(value, 3) for name, value in scraped.items() if name.startswith("gpu_")} == {
        "gpu_utilisation_ratio GPU-a": 0.97,
        "gpu_sm_active_ratio GPU-a": 0.813,
        "gpu_power_watts GPU-a": 610,
        "gpu_sm_clock_hertz GPU-a": 1.5e9,
        "gpu_lost GPU-a": 0,
    }
    expected = {
        "agent_ticks_total": 1,
        "agent_connected": 0,
        "agent_spooled_batches": 1,
        "agent_lost_batches_total dropped": 1,
        "agent_clock_offset_seconds": 90,
        "agent_source_status tcp failing": 1,
        "agent_source_status tcp ok": 0,
    }
    assert {name: scraped[name] for name in expected} == expected

    metrics.observe([])
    assert not [name for name in await scrape() if name.startswith("gpu_")]
