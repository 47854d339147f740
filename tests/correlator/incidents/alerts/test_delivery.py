"""Delivery to servers on loopback."""

import pytest

from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import DestinationSettings
from stallscope_correlator.incidents.alerts.delivery import AlertSender
from stallscope_correlator.incidents.alerts.destination import Destination
from tests.support.alerts import Alertmanager, receiving, until
from tests.support.commands import free_port, need, output
from tests.support.incidents import T


@pytest.fixture
async def receiver():
    async with receiving() as receiver:
        yield receiver


def sender(site, url, kind="webhook", now=T, **more):
    (path := site.store.folder.parent / "url").write_text(f"{url}\n")
    to = Destination(DestinationSettings(kind=kind, url_file=path, **more))
    times = iter([now])  # It starts then, and is never behind the notifications afterwards.
    settings = CorrelatorSettings(data=site.store.folder)
    return AlertSender(to, settings, site.store.snapshot, lambda: next(times, max(now, T + 200)))


def recover(site):
    site.stalled(0, 50, ongoing=False, **site.hot)
    site.worked(170)
    site.step(175)


async def test_a_webhook_gets_each_notification_once_and_in_order_through_failures_and_restarts(stalled, receiver):
    receiver.statuses = [503, 429, 302]
    for _ in range(2):
        await sender(stalled, f"{receiver.url}/hook").try_once()
    recover(stalled)
    for _ in range(3):
        await (last := sender(stalled, f"{receiver.url}/hook", now=T + 9999)).try_once()
    firing, resolved = receiver.bodies("/hook")
    assert (firing["status"], resolved["status"], last.waiting) == ("firing", "resolved", 0)
    assert firing["labels"] == resolved["labels"]
    assert firing["dossier"]["culprit"]["serial"] == "165"


async def test_a_message_that_is_refused_holds_up_no_other(stalled, receiver):
    recover(stalled)
    receiver.statuses = [400]
    await (slack := sender(stalled, f"{receiver.url}/hook", "slack")).try_once()
    assert [each["text"].split()[0] for each in receiver.bodies("/hook")] == ["*RESOLVED*"]
    assert slack.attempts["refused"] == 1


@pytest.mark.parametrize("more", [{"now": T + 60}, {"severities": ("critical",)}])
async def test_a_destination_is_sent_neither_the_past_nor_what_it_does_not_take(stalled, receiver, more):
    await (new := sender(stalled, receiver.url, **more)).try_once()
    assert (receiver.requests, new.attempts["failed"]) == ([], 0)


async def test_alertmanager_is_told_again_and_again_and_a_new_one_of_all_that_is_open(stalled, receiver, tmp_path):
    (token := tmp_path / "token").write_text("s3cret\n")
    manager = sender(stalled, f"{receiver.url}/prefix/", "alertmanager", now=T + 5000, token_file=token)
    await manager.try_once()
    await manager.try_once()
    [first], [second] = receiver.bodies("/prefix/api/v2/alerts")
    assert first == second
    assert (first["labels"]["node"], first["endsAt"]) == ("n1", "2026-09-28T15:36:40Z")
    assert receiver.requests[0][1]["Authorization"] == "Bearer s3cret"


async def test_no_secret_reaches_the_log(stalled, receiver, caplog):
    receiver.statuses = [500]
    for url in (receiver.url, f"http://127.0.0.1:{free_port()}", "http://127.0.0.1:99999"):
        await sender(stalled, f"{url}/s3cret").try_once()
    ours = [each.getMessage() for each in caplog.records if each.name.startswith("stallscope")]
    assert [each.rpartition(": ")[2] for each in ours[:2]] == ["HTTP 500", "Connection refused"]
    assert (len(ours), "s3cret" in "".join(ours)) == (3, False)


@pytest.mark.parametrize("content", ["", "s3cret", "http://a/s3cret\nhttp://b/", "http://a/s3cret" * 9999])
def test_a_file_that_holds_no_url_is_refused_without_quoting_it(tmp_path, content):
    (path := tmp_path / "url").write_text(content)
    with pytest.raises(UserError, match="url: must hold one") as refusal:
        Destination(DestinationSettings(kind="slack", url_file=path))
    assert "s3cret" not in str(refusal.value)


@pytest.mark.slow
async def test_the_example_template_keeps_a_jobs_name_as_text(stalled, receiver, tmp_path):
    need("prometheus-alertmanager")
    async with Alertmanager(tmp_path / "alertmanager", receiver.url) as alertmanager:
        await sender(stalled, alertmanager.url, "alertmanager", now=4_000_000_000).try_once()
        [posted] = await until(lambda: receiver.bodies("/slack"))
    [shown] = posted["attachments"]
    assert shown["title"].startswith("FIRING: job 7 on 8 GPUs stalled")
    assert [danger for danger in ("<b>", "<!here>", "@channel", "`x`") if danger in shown["text"]] == []
    assert "@\N{ZERO WIDTH SPACE}channel &lt;!here&gt;" in shown["text"]


@pytest.mark.slow
async def test_a_critical_incident_mutes_the_dcgm_alerts_of_its_node_only(stalled, receiver, tmp_path):
    need("prometheus-alertmanager", "amtool")
    stalled.stalled(0, 60, gpus=128, **stalled.hot)
    stalled.step(60)
    async with Alertmanager(tmp_path / "alertmanager", receiver.url) as alertmanager:
        await sender(stalled, alertmanager.url, "alertmanager", now=4_000_000_000).try_once()
        for node in ("n1", "n2"):
            output("amtool", f"--alertmanager.url={alertmanager.url}", "alert", "add", "DcgmGpuHot", f"node={node}")

        async def muted():
            found = (each["labels"] for each in await alertmanager.alerts() if each["status"]["inhibitedBy"])
            return sorted((labels["alertname"], labels["node"], labels.get("severity")) for labels in found)

        assert await until(muted) == [("DcgmGpuHot", "n1", None), ("StallscopeIncident", "n1", "warning")]
