import pytest
from aiohttp import web

from stallscope_collector import agent
from stallscope_collector.errors import UserError
from stallscope_collector.service import only_with_token
from stallscope_collector.settings import AgentSecurity, AgentSettings


@pytest.mark.parametrize(
    ("settings", "keys", "complaint"),
    [
        ({"correlator": "http://head01:9750"}, ["token_file"], "unencrypted: write https://"),
        ({"listen": "0.0.0.0:0"}, ["metrics_token_file"], "open to other machines"),
        ({"listen": "0.0.0.0:0"}, ["certificate", "key"], "open to other machines"),
        ({"listen": "0.0.0.0:0"}, ["certificate", "key", "metrics_token_file"], "must be a certificate"),
        ({}, ["metrics_token_file"], "cannot read the token"),
    ],
)
async def test_an_unsafe_or_broken_agent_does_not_start(settings, keys, complaint, tmp_path):
    security = AgentSecurity(**dict.fromkeys(keys, tmp_path / "missing"))
    with pytest.raises(UserError, match=complaint):
        await agent.run(AgentSettings(spool=tmp_path, security=security, **settings), None, None)


async def test_metrics_take_the_token_that_the_file_then_holds(aiohttp_client, tmp_path):
    async def answer(_):
        return web.Response()

    (path := tmp_path / "token").write_text("a" * 16 + "\n")
    app = web.Application(middlewares=[only_with_token(path)])
    app.router.add_get("/{any}", answer)
    client = await aiohttp_client(app)

    async def statuses(route="/metrics"):
        sent = "", "Bearer ", "Bearer é", f"Bearer {'a' * 16}", f"Bearer {'b' * 16}"
        return [(await client.get(route, headers={"Authorization": each})).status for each in sent]

    assert await statuses() == [401, 401, 401, 200, 401]
    path.write_text("b" * 16)
    assert await statuses() == [401, 401, 401, 401, 200]
    path.write_text("")
    assert (await statuses(), await statuses("/healthz")) == ([401] * 5, [200] * 5)
