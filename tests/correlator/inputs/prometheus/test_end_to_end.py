"""A real Prometheus scrapes simulated exporters, a correlator follows it, and a real Alertmanager passes the pages on.

The exporters date their samples themselves, half an hour ago, so that ten minutes pass in seconds.
"""

import asyncio
import json
import re
import time
from collections import defaultdict
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from stallscope_correlator.app.doctor import run_checks
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import AlertSettings, DestinationSettings
from stallscope_correlator.common.settings.prometheus import PrometheusSettings
from stallscope_correlator.inputs.prometheus import follower
from stallscope_correlator.store import manifest
from stallscope_correlator.store.query import open_views
from tests.support import alerts, exporters
from tests.support.alerts import SMALL_JOB, Alertmanager, fetch, receiving, until
from tests.support.commands import free_port, need, running
from tests.support.doctor import ScriptedPort
from tests.support.simulated_exporters.scraper import Site

pytestmark = pytest.mark.slow

STARTS_AT_S, DURATION_S = 360, 720
FAULTS = [
    {"knob": "slow_mount", "on": "mount", "strength": 10, "start_s": 390},
    {"knob": "heat_sink", "on": "gpu", "strength": 0.12, "start_s": 400, "job": 1},
]


class Exporters:
    """Each scrape gets a target's samples since the last one, up to `now`."""

    def __init__(self, families, now):
        self.now, self._families, self._told = now, families, defaultdict(int)
        self.targets = sorted({target for each in families for target in each.labels["instance"]})
        self._pages = {}

    def are_scraped(self):
        return all(self._told[target] == -self.now for target in self.targets)

    async def page(self, request):
        target, now = request.match_info["target"], self.now
        since = abs(self._told[target])
        self._told[target] = -now if since == now else now  # The next scrape shows that this one is stored.
        if (since, now) not in self._pages:
            self._pages[since, now] = lines = defaultdict(list)
            for family in self._families:
                for of, line in family.lines(since, now):
                    lines[of].append(re.sub(r',?instance="[^"]*"', "", line))
        return web.Response(text="".join(self._pages[since, now][target]))


@asynccontextmanager
async def prometheus(folder, served):
    app, address = web.Application(), f"127.0.0.1:{free_port()}"
    app.router.add_get("/{target}", served.page)
    async with TestServer(app) as server:
        at = [f"127.0.0.1:{server.port}"]
        targets = [{"targets": at, "labels": {"instance": to, "__metrics_path__": f"/{to}"}} for to in served.targets]
        job = {"job_name": "gpus", "scrape_interval": "1s", "static_configs": targets}
        (config := folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        flags = f"--config.file={config}", f"--storage.tsdb.path={folder}/tsdb", f"--web.listen-address={address}"
        with running("prometheus", *flags, "--log.level=warn"):
            yield f"http://{address}"


async def test_a_storage_fault_and_a_hot_gpu_each_give_one_page(tmp_path, monkeypatch):
    need("prometheus", "prometheus-alertmanager")
    monkeypatch.setattr(follower, "WARM_UP_S", 120)  # So that the import of the past has something to do.
    began = (int(time.time()) - 1800) // 60 * 60
    jobs = [SMALL_JOB | {"nodes": 2}, SMALL_JOB | {"shape": "language", "mount": 1, "checkpoint_every_s": 10**6}]
    plan = exporters.for_scraping(alerts.cluster(jobs, FAULTS, DURATION_S, began))
    served = Exporters(exporters.families(plan, Site(30)), began + STARTS_AT_S)
    alerts.store_records(data := tmp_path / "data", plan)
    now = served.now

    async def reaches(metric, least):
        found = re.search(rf"(?m)^{metric} (.+)", await fetch(f"http://{address}/metrics"))
        return found and float(found[1]) >= least

    async with (
        receiving() as receiver,
        Alertmanager(tmp_path / "alertmanager", receiver.url) as alertmanager,
        prometheus(tmp_path, served) as url,
    ):
        to = AlertSettings(
            destinations=(DestinationSettings(kind="alertmanager", url=alertmanager.url),), critical_gpus=1
        )
        settings = CorrelatorSettings(
            data, "127.0.0.1:0", alerts=to, prometheus=PrometheusSettings(url=url, history_hours=1)
        )
        await until(served.are_scraped)
        async with serving(settings, lambda: now, cycle_s=0.3) as address:
            for second in range(began + STARTS_AT_S + 60, began + DURATION_S, 60):
                served.now = second + 10
                await until(served.are_scraped)
                now = second + 10
                await until(lambda second=second: reaches("stallscope_correlator_analysed_timestamp_seconds", second))
            await until(lambda: len(receiver.bodies("/alerts")) >= 2 and manifest.read(data).scraping.history_from)
            pages, metrics = await alertmanager.alerts(), await fetch(f"http://{address}/metrics")
            report = await asyncio.to_thread(run_checks, Installation(settings, now, ScriptedPort(settings, metrics)))

    expected = [("storage", plan.faults[0].target.name), ("thermal", plan.faults[1].target.name)]
    assert sorted((each["labels"]["cause"], each["labels"]["part"]) for each in pages) == expected
    assert sorted(each["commonLabels"]["cause"] for each in receiver.bodies("/alerts")) == ["storage", "thermal"]
    assert re.search(r'(?m)^stallscope_gpu_seconds_total\{state="storage",team="language"} [1-9]', metrics)
    assert {each.cause: [*each.nodes] for each in report.causes}["thermal"] == ["partly"]
    assert any("dcgm-counters.csv" in (each.fix or "") for each in report.findings if each.check == "prometheus")
    assert [
        each for each in report.findings if each.status == "problem" and each.check in ("nodes", "prometheus")
    ] == []
    with open_views(data) as views:
        by_minute = f"""SELECT sum(gpu_ms) / 60000 FROM ledger
            WHERE epoch(time) - {began} BETWEEN 120 AND 599 AND state <> 'unmeasured' GROUP BY time"""
        assert views.sql(by_minute).fetchall() == [(8 * plan.cluster.nodes,)] * 8
