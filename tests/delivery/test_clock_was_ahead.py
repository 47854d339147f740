"""The correlator's clock is ahead for a while, and is then set right. Nothing may wait for that time to come."""

import asyncio
from contextlib import asynccontextmanager

import polars as pl
import pytest
from msgspec.structs import replace

from stallscope_collector import wire
from stallscope_collector.clock import DAY, HOUR
from stallscope_collector.tables.agent import SourceHealth
from stallscope_collector.tables.gpu import Gpu
from stallscope_correlator.app.doctor import findings
from stallscope_correlator.app.doctor.checks.clocks import clocks
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.server.clock_check import ClockCheck
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import AlertSettings, DestinationSettings
from stallscope_correlator.inputs.ingest.name_clashes import NameClashes
from stallscope_correlator.serving.reports.results import results
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support.alerts import post, receiving, until
from tests.support.scenes import BEGAN, between, phase, store_scenes

YEAR = 365 * DAY


def asked(folder, query):
    with open_views(folder) as views:
        return views.sql(query).fetchall()


def doctor(data, now):
    found = findings(clocks, Installation(CorrelatorSettings(data), now, None))
    return [each.status for each in found if each.status != "unchecked"]


class Site:
    def __init__(self, folder, receiver):
        (hook := folder / "url").write_text(receiver.url)
        alerts = AlertSettings(destinations=(DestinationSettings(kind="webhook", url_file=hook),), repeat_s=0.1)
        self.settings = CorrelatorSettings(folder / "data", "127.0.0.1:0", alerts=alerts)
        self.data, self.receiver, self.now, self.sent = self.settings.data, receiver, BEGAN, 0

    @asynccontextmanager
    async def running(self):
        async with serving(self.settings, lambda: self.now, cycle_s=0.05) as self.address:
            yield

    async def report(self, now, node, lost):
        rows = Gpu(gpu=f"GPU-{node}", lost=lost), SourceHealth(source="nvidia", status="ok")
        self.now, self.sent = now, self.sent + 1
        tables = wire.pack(wire.Stamped(now, row) for row in rows)
        await post(self.address, [wire.encode(wire.Batch(node, "boot", self.sent, tables))])
        await until(lambda: manifest.read(self.data).latest.get(node) == now)

    async def pages(self, count):
        """The clock runs, and no node falls silent."""

        def arrived():
            self.now += 1
            return len(self.receiver.bodies("/")) >= count

        await until(arrived, patience_s=60)
        return [(each["status"], each["labels"]["node"]) for each in self.receiver.bodies("/")]


@pytest.mark.parametrize("restarts", [True, False])
async def test_a_new_fault_pages_and_the_misdated_page_is_resolved_and_never_sent_again(tmp_path, restarts):
    async def after_the_clock_is_set():
        await site.report(BEGAN + 300, "n2", lost=1)
        # The first GPU is still lost, so it gets an incident with the right time.
        pages = await site.pages(4)
        assert (pages[:2], sorted(pages[2:])) == (
            [("firing", "n1"), ("resolved", "n1")],
            [("firing", "n1"), ("firing", "n2")],
        )
        assert doctor(site.data, site.now) == ["warning"]
        opened = asked(site.data, f"SELECT epoch(start_time) - {BEGAN} < {HOUR} FROM incidents WHERE end_time IS NULL")
        assert opened == [(True,), (True,)]
        site.now = BEGAN + YEAR + 20
        await asyncio.sleep(0.5)
        assert len({each["id"] for each in site.receiver.bodies("/")}) == len(site.receiver.bodies("/"))

    async with receiving() as receiver:
        site = Site(tmp_path, receiver)
        async with site.running():
            await site.report(BEGAN, "n1", lost=0)
            await site.report(BEGAN + YEAR, "n1", lost=1)
            assert await site.pages(1) == [("firing", "n1")]
            assert doctor(site.data, BEGAN + 300) == ["problem"]
            site.now = BEGAN + 300 if not restarts else site.now
            if not restarts:
                await after_the_clock_is_set()
        if restarts:
            site.now = BEGAN + 300
            async with site.running():
                await after_the_clock_is_set()


def test_schedulers_records_come_back_to_the_present(tmp_path):
    node, ahead, now = NodeState(cluster="c", node="n1", state="available"), BEGAN + YEAR, BEGAN + 100
    with open_store(tmp_path) as store:
        with store.change() as change:
            records.restate(change, NodeState, [node], BEGAN)
            records.restate(change, NodeState, [replace(node, state="drained")], ahead)
            polled = ClusterState(cluster="c", scheduler="kubernetes", status="ok", start_time=BEGAN, seen_time=ahead)
            records.put(change, ClusterState, [polled])
        ClockCheck(store, lambda: now).run()
        with store.change() as change:
            records.restate(change, NodeState, [node], now + 50)
        states = sorted(records.active(store.snapshot(), NodeState, 0), key=lambda each: each.start_time)
        assert [(each.state, each.start_time, each.end_time) for each in states] == [
            ("available", BEGAN, now),
            ("drained", now, now + 50),
            ("available", now + 50, None),
        ]
        assert [each.seen_time for each in records.active(store.snapshot(), ClusterState)] == [now]


def test_a_sources_status_from_the_future_does_not_hide_its_present_one(tmp_path):
    with open_store(tmp_path) as store:
        for time, status in (BEGAN + YEAR, "ok"), (BEGAN + 30, "failing"):
            with store.change() as change:
                row = {"time": time, "node": "n1", "source": "nvidia", "status": status}
                change.append("source_health", pl.DataFrame([row]))
            roll_up(store)
            ClockCheck(store, lambda: BEGAN).run()
    assert asked(tmp_path, "SELECT status FROM sources") == [("failing",)]


@pytest.mark.parametrize("retention_has_run", [False, True])
async def test_a_clock_that_is_wrongly_set_back_loses_no_result(tmp_path, retention_has_run):
    store_scenes(tmp_path, n1=between("resnet", phase("slow disk", 30)))
    with open_views(tmp_path) as views:
        before = results(views)
    with open_store(tmp_path) as store:
        newest = store.manifest.newest
        with store.change() as change:
            change.manifest.raw_from = newest if retention_has_run else 0
        ClockCheck(store, lambda: BEGAN - 8 * HOUR).run()
        assert bool(store.manifest.states) == retention_has_run
    async with serving(CorrelatorSettings(tmp_path, "127.0.0.1:0"), lambda: newest + 5, cycle_s=0.05) as address:
        if not retention_has_run:
            await post(
                address,
                [
                    wire.encode(
                        wire.Batch(
                            "n1", "again", 0, wire.pack([wire.Stamped(newest, SourceHealth(source="x", status="ok"))])
                        )
                    )
                ],
            )
        await until(lambda: manifest.read(tmp_path).analysed_until == newest)
    with open_views(tmp_path) as views:
        assert results(views) == before


def test_an_agent_that_restarts_afterwards_does_not_clash_with_its_own_past():
    clashes = NameClashes()
    for run, time in [("first", 0), ("first", YEAR), ("second", 100), ("second", 120)]:
        clashes.note("n1", run, BEGAN + time, None)
    assert clashes.clashing(BEGAN + 120) == []
