"""Two correlators, one S3 store, a Dask scheduler and two workers, all real processes, against embedded runs."""

import asyncio
import re
import shutil
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from urllib.request import urlopen

import msgspec
import psycopg
import pytest

from stallscope_collector import wire
from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.analysis.driver.requests import reanalyse
from stallscope_correlator.analysis.driver.shards import Shards
from stallscope_correlator.inputs.ingest.flush import store_batches
from stallscope_correlator.store import database, manifest
from stallscope_correlator.store.bucket import bucket_at, reader
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.query import define, open_views
from stallscope_correlator.store.writer import open_store
from tests.support import alerts, scenario
from tests.support.commands import STALLSCOPE, eventually, free_port, running
from tests.support.dask import real_dask

pytestmark = pytest.mark.slow

PERIOD_S, PERIODS = 80, 3
RESULTS = {
    "stalls": "SELECT job, cause, epoch_ms(start_time), epoch_ms(end_time), round(lost_gpu_seconds, 3) FROM stalls",
    "ledger": "SELECT epoch_ms(time), job, node, state, gpu_ms FROM ledger",
    "rows": "SELECT node, count(*) FROM gpu GROUP BY node",
}


def plan_of(site, began):
    """Each site's mount hangs across the second period's start."""
    tables = {"job": alerts.SMALL_JOB, "neighbours": [alerts.SMALL_JOB], "filler": alerts.SMALL_JOB | {"mount": 2}}
    faults = [{"knob": "hung_mount", "on": "mount", "start_s": 65 + 5 * site, "duration_s": 75}]
    healthy = scenario.load_set("development")["healthy"]
    wished = msgspec.structs.replace(healthy, duration_s=PERIOD_S * PERIODS, fault={}, faults=faults, **tables)
    return replace(scenario.draw(wished, seed=site, site=site), began=began)


class Site:
    def __init__(self, folder, plan, config, stack):
        self.data, self.address, self._stack = folder / "data", f"127.0.0.1:{free_port()}", stack
        self._plan, self._periods, self._sent = plan, list(alerts.encoded(plan, PERIOD_S)), 0
        self._embedded, self._config = folder / "embedded", folder / "stallscope.toml"
        alerts.store_records(self.data, plan)
        shutil.copytree(self.data, self._embedded)
        self._config.write_text(f'[correlator]\ndata = "{self.data}"\nlisten = "{self.address}"\n{config}')

    def start(self):
        self._process = self._stack.enter_context(running(STALLSCOPE, "serve", "--config", self._config))

    def kill(self):
        self._process.kill()
        self._process.wait()

    def report(self):
        eventually(lambda: self.metric("reporting_nodes") is not None)
        asyncio.run(alerts.post(self.address, self._periods[self._sent][1]))
        self._sent += 1

    def wait_until_analysed(self):
        eventually(lambda: (self.metric("analysed_timestamp_seconds") or 0) >= self._periods[self._sent - 1][0] - 1)

    def wait_until_published(self):
        now = time.time()
        eventually(lambda: (self.metric("bucket_published_timestamp_seconds") or 0) >= now)

    def metric(self, name):
        assert self._process.poll() is None
        with suppress(OSError), urlopen(f"http://{self.address}/metrics") as reply:
            found = re.search(rf"(?m)^stallscope_correlator_{re.escape(name)} (.+)", reply.read().decode())
            return found and float(found[1])

    def embedded_results(self):
        with open_store(self._embedded) as store:
            with store.change() as change:
                store_batches(change, (wire.decode(each) for _, batches in self._periods for each in batches))
            analyse_all(store, 600)
        with open_views(self._embedded) as views:
            return results(views)


def results(connection):
    return {name: sorted(connection.execute(query).fetchall()) for name, query in RESULTS.items()}


def asked(port):
    with psycopg.connect(f"postgresql://planner@127.0.0.1:{port}/stallscope", autocommit=True) as connection:
        return results(connection)


def test_a_fleet_gives_the_results_of_embedded_runs_through_kills_and_an_outage(seaweed, tmp_path):
    began, port = alerts.lately(), free_port()
    with ExitStack() as stack:
        dask = stack.enter_context(real_dask(tmp_path / "dask"))
        endpoint = f'fleet = "s3://test/fleet"\n[correlator.sql]\nlisten = "127.0.0.1:{port}"\nworkers = 1\n'
        a, b = sites = [
            Site(tmp_path / name, plan_of(site, began), dask.toml + seaweed.toml(f"fleet/{name}") + more, stack)
            for site, (name, more) in enumerate({"a": "", "b": endpoint}.items(), start=1)
        ]
        for site in sites:
            site.start()
        embedded = [site.embedded_results() for site in sites]
        expected = {name: sorted(row for each in embedded for row in each[name]) for name in RESULTS}
        assert all("storage" in {row[1] for row in each["stalls"]} for each in embedded)

        for site in sites:
            site.report()
        with seaweed.suffering("down"):
            for site in sites:
                site.report()
            b.kill()
            b.start()
            for site in sites:
                site.wait_until_analysed()
            with pytest.raises(psycopg.OperationalError, match="s3://test/fleet"):
                asked(port)

        a.wait_until_published()
        a.kill()
        shutil.rmtree(a.data)
        a.start()
        for site in sites:
            site.report()
        for site in sites:
            site.wait_until_analysed()
        for site in sites:
            site.wait_until_published()

        with suppress(AssertionError):  # The port looks for news every few seconds.
            eventually(lambda: asked(port) == expected, patience_s=90)
        assert asked(port) == expected
        b.kill()

        live_files = {file.path for file in manifest.read(a.data).files.of("ledger")}
        dask.kill("worker1")
        eventually(lambda: a.metric("dask_up"))
        reanalyse(a.data, began, began + PERIOD_S * PERIODS, 600, Shards(lambda: None))
        assert a.metric("dask_analysis_steps_total"), "the workers did not analyse the bucket's rows"
        a.wait_until_published()
        fleet = Snapshot(tmp_path, reader.read(bucket_at("s3://test/fleet", seaweed.settings())))
        assert {f"a/{path}" for path in live_files} - fleet.manifest.paths()
        with database.connect() as views:
            define(views, fleet, " ".join(RESULTS.values()))
            assert results(views) == expected
