import pytest

from tests.support import pages


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return pages.hot_gpu_site(tmp_path_factory.mktemp("site"))


@pytest.fixture
async def client(site, aiohttp_client):
    return await aiohttp_client(pages.app(site))
