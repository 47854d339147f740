"""Clocks that step, and nodes and GPUs that change their names and places. No GPU-second is booked twice."""

import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from stallscope_collector import wire
from stallscope_collector.clock import SharedClock
from stallscope_collector.tables.network import Tcp
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.store import manifest
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support.alerts import fetch, post, until
from tests.support.scenes import BEGAN, batches, phase


def work(start, node, boot, first_sequence=0):
    """Forty healthy seconds of one and the same GPU."""
    for batch in batches(phase("resnet", 40)):
        tables = {name: replace(old, times=[t + start for t in old.times]) for name, old in batch.tables.items()}
        yield wire.encode(wire.Batch(node, boot, first_sequence + batch.sequence, tables))


def heartbeat(second, boot="boot"):
    return wire.encode(wire.Batch("n1", boot, second, wire.pack([wire.Stamped(BEGAN + second, Tcp(retransmits=1))])))


def asked(folder, query):
    with open_views(folder) as views:
        return views.sql(query).fetchall()


def test_one_gpu_through_a_reboot_a_new_name_a_move_and_two_steps_of_the_clock(tmp_path):
    rebooted = [*work(0, "n1", "first"), *work(60, "n1", "second")]
    renamed, moved = [*work(100, "new-name", "third")], [*work(140, "n2", "first")]
    stepped_back, stepped_forward = [*work(150, "n2", "first", 100)], [*work(490, "n2", "first", 200)]
    with open_store(tmp_path) as store:
        pipeline = Pipeline(store, 600, lambda: BEGAN + now)
        for now, arrived in ((191, rebooted + renamed + moved), (161, stepped_back), (531, stepped_forward)):  # noqa: B007
            pipeline.log.append(arrived)
            pipeline.cycle()

    assert not +pipeline.failures
    assert asked(tmp_path, "SELECT count(*) FROM gpu") == [(240,)]
    ledger = """SELECT node, if(state IN ('startup', 'underused'), 'working', state) AS booked, sum(gpu_ms) / 1000
        FROM ledger GROUP BY ALL ORDER BY ALL"""
    assert asked(tmp_path, ledger) == [
        ("n1", "unmeasured", 20),
        ("n1", "working", 80),
        ("n2", "unmeasured", 300),
        ("n2", "working", 90),
        ("new-name", "working", 40),
    ]
    assert asked(tmp_path, "SELECT node, gpus FROM nodes WHERE gpus > 0") == [("n2", 1)]


@pytest.mark.parametrize("step_s", [-3600, 3600])
def test_agents_follow_a_step_of_the_correlators_clock_and_none_of_their_own(step_s):
    now = {"wall": 1000, "monotonic": 5}
    clock = SharedClock(lambda: now["wall"], lambda: now["monotonic"])
    clock.observe(1000, 1000, 1000, 1000)
    now["wall"] += step_s
    assert (clock.now(), clock.node_offset()) == (1000, -step_s)
    clock.observe(1000, 1000 + step_s, 1000 + step_s, 1000)
    assert (clock.now(), clock.node_offset()) == (1000 + step_s, 0)


async def test_a_step_forward_makes_no_node_silent_until_it_really_is(tmp_path):
    async def stepped():
        families = text_string_to_metric_families(await fetch(f"http://{address}/metrics"))
        return any("incidents_updated" in each.name and each.samples[0].value == BEGAN + now for each in families)

    now = 0
    async with serving(CorrelatorSettings(tmp_path, "127.0.0.1:0"), lambda: BEGAN + now, cycle_s=0.02) as address:
        await post(address, [heartbeat(now)])
        await until(lambda: manifest.read(tmp_path).latest)
        for now in (5, 300, 340, 380, 420):  # noqa: B007
            await until(stepped)
    assert asked(tmp_path, f"SELECT epoch(start_time) - {BEGAN}, summary FROM notifications") == [
        (420, "no telemetry from n1")
    ]


async def test_two_agents_with_one_name_are_reported_and_neither_passes_for_the_others_repeat(tmp_path, caplog):
    async with serving(CorrelatorSettings(tmp_path, "127.0.0.1:0"), lambda: BEGAN + 20) as address:
        for second in range(0, 20, 5):
            await post(address, [heartbeat(second, "one"), heartbeat(second, "other")])
        assert 'stallscope_correlator_name_clash{node="n1"} 1' in await fetch(f"http://{address}/metrics")
    assert "two agents call themselves n1" in caplog.text
    assert asked(tmp_path, "SELECT count(*) FROM tcp") == [(8,)]
