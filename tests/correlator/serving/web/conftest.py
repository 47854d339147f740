import shutil
from contextlib import asynccontextmanager
from typing import NamedTuple

import aiohttp
import pytest

from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.security.credentials import Credentials
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.security import SecuritySettings
from tests.support import pages


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return pages.hot_gpu_site(tmp_path_factory.mktemp("site"))


@pytest.fixture
async def client(site, aiohttp_client):
    return await aiohttp_client(pages.app(site))


class Running(NamedTuple):
    url: str
    settings: CorrelatorSettings
    tokens: dict
    session: aiohttp.ClientSession

    async def ask(self, who, path, headers=None, **options):
        """The status and the text. A `json` or `data` is posted."""
        login = {"Authorization": f"Bearer {self.tokens[who]}"} if who else {}
        method = "POST" if options.keys() & {"json", "data"} else "GET"
        async with self.session.request(method, self.url + path, headers=login | (headers or {}), **options) as reply:
            return reply.status, await reply.text()


@pytest.fixture
def correlator(site, tmp_path):
    """Starts a real correlator on a copy of the site. Unless it is open, each role has a user."""

    @asynccontextmanager
    async def start(is_open=False, **security):
        credentials, tokens = Credentials(tmp_path / "credentials"), {}
        if not is_open:
            for role in ("reader", "responder", "admin", "proxy"):
                tokens |= credentials.add([role], role)
            tokens |= credentials.add(["ada", "bob"], "owner") | credentials.add(["cy"], "owner", teams="x, language")
            tokens |= credentials.add(site.incident.nodes)
            security["credentials"] = credentials.folder
        data = shutil.copytree(site.snapshot.folder, tmp_path / "data")
        settings = CorrelatorSettings(data=data, listen="127.0.0.1:0", security=SecuritySettings(**security))
        async with serving(settings, lambda: site.now, cycle_s=3600) as address, aiohttp.ClientSession() as session:
            yield Running(f"http://{address}", settings, tokens, session)

    return start
