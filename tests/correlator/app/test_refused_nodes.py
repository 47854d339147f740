"""A node that is refused is reported as that, and not as silent."""

import asyncio
import json
import time

from stallscope_collector import delivery_check
from stallscope_collector.client import logged_in
from stallscope_collector.clock import SharedClock
from stallscope_collector.metrics import AgentMetrics
from stallscope_collector.sender import Sender
from stallscope_collector.settings import AgentSecurity, AgentSettings
from stallscope_collector.spool import Spool
from stallscope_correlator.app.doctor import findings
from stallscope_correlator.app.doctor.checks.nodes import nodes
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.common.records.refusals import RefusedNode
from stallscope_correlator.common.security import refused_nodes
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from tests.collector.batches import batch
from tests.support.alerts import until
from tests.support.commands import AGENT, free_port, run
from tests.support.security import secured_site


async def test_the_log_check_metrics_doctor_and_the_view_say_so_until_it_is_allowed(tmp_path, caplog, monkeypatch):
    def refused():
        return records.active(Snapshot.of(site.data), RefusedNode)

    async with secured_site(tmp_path, cycle_s=0.05) as site:
        site.credentials.add(["gpu02"]), site.credentials.add(["reader"], "reader")
        token, authority = site.credentials.token_file("gpu02"), site.credentials.ca_file
        flags = "--correlator", site.url, "--node", "gpu01", "--token-file", token, "--ca-file", authority
        checked = await asyncio.to_thread(run, AGENT, "check", *flags)
        assert (checked.returncode, "HTTP 403: gpu02 may not send as" in " ".join(checked.stdout.split())) == (1, True)

        (spool := Spool(tmp_path, 2**20)).add(batch(1))
        async with logged_in(token, authority) as session:
            sender = Sender(session, site.url, spool, clock := SharedClock())
            running = asyncio.create_task(sender.run())
            await until(lambda: "refuses this node" in caplog.text and refused())
            running.cancel()
        samples = (each for family in AgentMetrics([], spool, sender, clock).collect() for each in family.samples)
        assert [each.labels for each in samples if each.name.endswith("_refused") and each.value] == [{"code": "403"}]
        assert "stallscope_correlator_refused_nodes 1.0" in (await site.ask("/metrics", site.token("reader")))[1]
        installation = Installation(CorrelatorSettings(site.data), int(time.time()), None)
        [finding] = findings(nodes, installation)
        assert (finding.status, finding.nodes, "--nodes" in finding.fix) == ("problem", ["gpu01"], True)

        site.credentials.add(["gpu02"], nodes="gpu01")
        monkeypatch.setattr(refused_nodes, "REMEMBERED_S", 0)
        settings = AgentSettings(site.url, "gpu01", security=AgentSecurity(token_file=token, ca_file=authority))
        assert (await delivery_check.try_delivery(settings))[0] == "ok"
        await until(lambda: not refused())
    assert "latest" not in json.loads((site.data / "manifest.json").read_text())


async def test_no_answer_is_a_failure_unless_no_correlator_was_named(monkeypatch):
    settings = AgentSettings(f"http://127.0.0.1:{free_port()}")
    assert (await delivery_check.try_delivery(settings))[0] == "failing"
    monkeypatch.setattr(delivery_check, "AgentSettings", lambda: settings)
    assert (await delivery_check.try_delivery(settings))[0] == "absent"
