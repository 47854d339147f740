"""A real correlator with credentials, in the test's own event loop."""

import json
import ssl
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from stallscope_collector import wire
from stallscope_collector.client import read_token
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.security.credentials import Credentials
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.security import SecuritySettings


@dataclass
class Site:
    credentials: Credentials
    data: Path
    port: int
    session: aiohttp.ClientSession

    @property
    def url(self):
        return f"https://127.0.0.1:{self.port}"

    def token(self, name):
        return read_token(self.credentials.token_file(name))

    async def ask(self, path, token=None, method="GET", headers=(), body=None):
        """The status and the text."""
        headers = [*headers, *([("Authorization", f"Bearer {token}")] if token else [])]
        async with self.session.request(method, self.url + path, headers=headers, data=body) as reply:
            return reply.status, await reply.text()

    async def send(self, batch, token):
        return await self.ask(
            wire.BATCHES_PATH, token, "POST", [("Content-Type", wire.CONTENT_TYPE)], wire.encode(batch)
        )


@asynccontextmanager
async def secured_site(folder, cycle_s=3600, **settings):
    credentials = Credentials(folder / "credentials")
    credentials.certify(["127.0.0.1"])
    security = SecuritySettings(credentials=credentials.folder)
    chosen = CorrelatorSettings(data=folder / "data", listen="127.0.0.1:0", security=security, **settings)
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=credentials.ca_file))
    async with serving(chosen, cycle_s=cycle_s) as address, aiohttp.ClientSession(connector=connector) as session:
        yield Site(credentials, chosen.data, address.port, session)


def entries(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
