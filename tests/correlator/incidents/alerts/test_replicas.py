"""Real Alertmanagers behind one name, as with a headless Service."""

import socket
import ssl
import time

import pytest
import trustme
from aiohttp import web

from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import DestinationSettings
from stallscope_correlator.incidents.alerts import payloads
from stallscope_correlator.incidents.alerts.delivery import AlertSender
from stallscope_correlator.incidents.alerts.destination import Destination, UndeliveredError
from tests.support.alerts import Alertmanager, receiving
from tests.support.commands import free_port, need
from tests.support.incidents import T

NAME = "alertmanagers.test"


@pytest.fixture
def addresses(monkeypatch):
    """What the name resolves to."""
    listed, real = [], socket.getaddrinfo

    def resolve(host, *more):
        return [each for address in (listed if host == NAME else [host]) for each in real(address, *more)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return listed


@pytest.fixture
def _alerts_on_the_real_clock(monkeypatch):
    """Alertmanager judges `endsAt` by its own clock, and the site's is made up."""
    real = payloads.for_alertmanager

    def dated(alert, _):
        sent = real(alert, time.time())
        return sent if alert.notification.status == "firing" else sent | {"endsAt": sent["startsAt"]}

    monkeypatch.setattr(payloads, "for_alertmanager", dated)


@pytest.mark.usefixtures("_alerts_on_the_real_clock")
async def test_each_replica_hears_the_firing_and_the_resolution_even_after_a_partition(stalled, addresses, tmp_path):
    need("prometheus-alertmanager")

    async def firing():
        await sender.try_once()
        return [len(await each.alerts()) for each in (one, other)]

    port, now = free_port(), T
    to = Destination(DestinationSettings(kind="alertmanager", url=f"http://{NAME}:{port}"))
    sender = AlertSender(to, CorrelatorSettings(data=stalled.store.folder), stalled.store.snapshot, lambda: now)
    async with (
        receiving() as receiver,
        Alertmanager(tmp_path / "one", receiver.url, "127.0.0.1", port) as one,
        Alertmanager(tmp_path / "other", receiver.url, "127.0.0.2", port) as other,
    ):
        addresses[:], now = ["127.0.0.1", "127.0.0.2", "::1"], T + 50
        assert (await firing(), sender.attempts["failed"]) == ([1, 1], 0)

        stalled.stalled(0, 50, ongoing=False, **stalled.hot)
        stalled.worked(170)
        stalled.step(175)
        addresses[:], now = ["127.0.0.1", "127.0.0.3"], T + 175
        assert (await firing(), sender.attempts["failed"], sender.failures_in_a_row) == ([0, 1], 1, 0)
        with pytest.raises(UndeliveredError, match=r"at 127\.0\.0\.3: Connection refused"):
            await to.send([], now)

        addresses[:], now = ["127.0.0.1", "127.0.0.2"], T + 7200
        assert await firing() == [0, 0]


async def test_a_replica_is_asked_and_its_certificate_checked_under_the_name(addresses, aiohttp_server, tmp_path):
    async def take(request):
        hosts.append(request.host)
        return web.Response()

    hosts, app, authority = [], web.Application(), trustme.CA()
    app.router.add_post("/api/v2/alerts", take)
    authority.issue_cert(NAME).configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    port, addresses[:] = (await aiohttp_server(app, ssl=tls)).port, ["127.0.0.1"]

    def destination(host):
        return Destination(DestinationSettings(kind="alertmanager", url=f"https://{host}:{port}", ca_file=ca_file))

    await destination(NAME).send([], T)
    with pytest.raises(UndeliveredError, match="not trusted"):
        await destination("localhost").send([], T)
    assert hosts == [f"{NAME}:{port}"]
