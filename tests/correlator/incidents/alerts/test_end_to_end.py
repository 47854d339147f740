"""Simulated clusters, a real correlator, Prometheus and Alertmanager, and what arrives at the end."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from itertools import islice

import pytest
import yaml

from stallscope_correlator.analysis.driver.live import LONGEST_WAIT_S
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import AlertSettings, DestinationSettings
from tests.support import alerts
from tests.support.alerts import EXAMPLES, SMALL_JOB, Alertmanager, cluster, fetch, receiving, until
from tests.support.commands import free_port, need, running

pytestmark = pytest.mark.slow


class Site:
    """Its clock is in the past, and jumps from one batch to the next."""

    def __init__(self, folder, alertmanager, receiver):
        self.alertmanager = alertmanager
        self.receiver = receiver
        self.address = f"127.0.0.1:{free_port()}"
        self.now = self.began = alerts.lately()
        to = DestinationSettings(kind="alertmanager", url=alertmanager.url)
        settings = AlertSettings(destinations=(to,), recovery_s=30, repeat_s=1.5)
        self.settings = CorrelatorSettings(data=folder / "data", listen=self.address, alerts=settings)

    def simulate(self, jobs, faults, duration_s, batch_s):
        plan = cluster(jobs, faults, duration_s, self.began)
        alerts.store_records(self.settings.data, plan)
        self.periods = alerts.encoded(plan, batch_s)

    def correlator(self):
        return serving(self.settings, lambda: self.now, cycle_s=0.7)

    async def report(self, periods=None):
        for end, batches in islice(self.periods, periods):
            self.now = end + LONGEST_WAIT_S + 1
            await alerts.post(self.address, batches)
            await self.reaches("stallscope_correlator_analysed_timestamp_seconds", end - 1)
            self.now += 1
            await self.reaches("stallscope_incidents_updated_timestamp_seconds", self.now)

    async def reaches(self, metric, least):
        async def check():
            found = re.search(rf"(?m)^{re.escape(metric)} (.+)", await fetch(f"http://{self.address}/metrics"))
            return found and float(found[1]) >= least

        await until(check)

    def notifications(self):
        return [(each["status"], each["commonLabels"].get("cause")) for each in self.receiver.bodies("/alerts")]

    async def quiet(self):
        """Long enough for the correlator to repeat itself, and for Alertmanager to pass on whatever it would."""
        await asyncio.sleep(3)
        return self.notifications()


@pytest.fixture
async def site(tmp_path):
    need("prometheus", "prometheus-alertmanager")
    async with receiving() as receiver, Alertmanager(tmp_path / "alertmanager", receiver.url) as alertmanager:
        site = Site(tmp_path, alertmanager, receiver)
        async with prometheus(tmp_path, site.address, alertmanager.url.removeprefix("http://")) as site.prometheus:
            yield site


@asynccontextmanager
async def prometheus(folder, correlator, alertmanager):
    config, address = yaml.safe_load((EXAMPLES / "prometheus.yml").read_text()), f"127.0.0.1:{free_port()}"
    config |= {"global": {"evaluation_interval": "1s"}, "rule_files": [str(EXAMPLES / f) for f in config["rule_files"]]}
    config["scrape_configs"][0] |= {"scrape_interval": "1s", "static_configs": [{"targets": [correlator]}]}
    config["alerting"]["alertmanagers"] = [{"static_configs": [{"targets": [alertmanager]}]}]
    (path := folder / "prometheus.yml").write_text(json.dumps(config))
    flags = f"--config.file={path}", f"--storage.tsdb.path={folder}/tsdb", f"--web.listen-address={address}"
    with running("prometheus", *flags, "--log.level=warn", "--rules.alert.resend-delay=1s"):
        yield address


async def test_an_outage_under_forty_jobs_is_one_page_through_restarts_of_both_ends(site):
    job = SMALL_JOB | {"gpus_per_node": 2}
    outage = {"knob": "hung_mount", "on": "mount", "start_s": 30, "duration_s": 45}
    site.simulate([job, job | {"count": 39}], [outage], duration_s=120, batch_s=30)

    async with site.correlator():
        await site.report(2)
        await until(site.notifications)
        await site.reaches('stallscope_incidents_open{owner="storage",severity="critical"}', 1)
    async with site.correlator():
        await site.alertmanager.stop()
        await site.report(1)
        await site.reaches('stallscope_alerts_attempts_total{destination="alertmanager-1",result="failed"}', 1)
        await site.alertmanager.start()
        await until(lambda: incidents_in(site.alertmanager))
        assert await site.quiet() == [("firing", "storage")]
        await site.alertmanager.stop()
        await site.report()
    async with site.correlator():
        await site.alertmanager.start()
        await until(lambda: len(site.notifications()) > 1)
        assert await site.quiet() == [("firing", "storage"), ("resolved", "storage")]

    [firing], [resolved] = (each["alerts"] for each in site.receiver.bodies("/alerts"))
    assert firing["labels"] == resolved["labels"]
    assert {"severity": "critical", "owner": "storage", "part": "nfs01:/datasets"}.items() <= firing["labels"].items()
    assert firing["annotations"]["summary"].startswith("[SIMULATED] 40 jobs on 80 GPUs stalled since ")
    assert ", recovered: " in resolved["annotations"]["summary"]


async def incidents_in(alertmanager):
    return [each for each in await alertmanager.alerts() if each["labels"]["alertname"] == "StallscopeIncident"]


async def test_healthy_minutes_page_nobody_and_two_unrelated_faults_are_two_pages(site):
    saving = {"checkpoint_every_s": 100, "phase_every_s": 150}
    jobs = [SMALL_JOB | saving, SMALL_JOB | {"mount": 1}, {"shape": "language", "nodes": 2, "start_s": 20, "mount": 2}]
    faults = [
        {"knob": "hung_mount", "on": "mount", "start_s": 250},
        {"knob": "lost_gpu", "on": "gpu", "job": 1, "start_s": 250},
    ]
    site.simulate(jobs, faults, duration_s=300, batch_s=60)

    async with site.correlator():
        await site.report(4)

        async def scraped_names():
            return await fetch(f"http://{site.prometheus}/api/v1/label/__name__/values")

        async def is_scraped():
            return "stallscope_incidents_updated_timestamp_seconds" in (await scraped_names() or "")

        # The watchdog fires on a change, and the first scrape may come after the clock has stopped.
        await until(is_scraped)
        site.now += 1
        await until(lambda: site.receiver.bodies("/watchdog"))
        await site.reaches('stallscope_ledger_gpus{state="working"}', 24)
        assert site.notifications() == []
        await site.report()
        await until(lambda: len(site.notifications()) > 1)
        assert sorted(await site.quiet()) == [("firing", "hardware"), ("firing", "storage")]

        async def unknown_to_prometheus():
            names = await scraped_names()
            rules = "".join(path.read_text() for path in EXAMPLES.glob("*.rules.yml"))
            return set(re.findall(r"stallscope_(?!agent|correlator_bucket)\w+", rules)) - set(json.loads(names)["data"])

        assert await unknown_to_prometheus() == set()
