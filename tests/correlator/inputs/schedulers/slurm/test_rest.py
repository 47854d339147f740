"""Tokens, TLS and newer versions, which the real slurmrestd here does not have."""

import ssl

import pytest
import trustme
from aiohttp import web

from stallscope_collector import config
from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings.slurm import SlurmSettings
from stallscope_correlator.inputs.schedulers import SchedulerError
from stallscope_correlator.inputs.schedulers.slurm.rest import Rest


class Slurmrestd:
    def __init__(self):
        self.version, self.token, self.requests, self.reply = "v0.0.44", "first", [], None
        self.app = web.Application()
        self.app.router.add_get("/{service}/{version}/{key}", self.answer)

    async def answer(self, request):
        self.requests.append(request)
        if request.match_info["version"] != self.version:
            raise web.HTTPNotFound
        if (given := request.headers.get("X-SLURM-USER-TOKEN")) != self.token:
            return web.json_response({"errors": [{"error": f"Bad token {given}"}]}, status=511)
        return self.reply if self.reply is not None else web.json_response({request.match_info["key"]: []})


@pytest.fixture
def slurmrestd():
    return Slurmrestd()


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text("SLURM_JWT=first\n")
    return tmp_path / "token"


def client(server, **settings):
    url = str(server.make_url("/"))
    return Rest(SlurmSettings(cluster="c", url=url, **settings), url)


@pytest.fixture
async def rest(slurmrestd, aiohttp_server, token_file):
    return client(await aiohttp_server(slurmrestd.app), token_file=token_file, user="watcher")


async def test_the_version_is_found_once_and_again_after_an_upgrade(slurmrestd, rest):
    await rest.nodes()
    slurmrestd.requests.clear()
    await rest.jobs()
    assert [(r.path, r.headers["X-SLURM-USER-NAME"]) for r in slurmrestd.requests] == [
        ("/slurm/v0.0.44/jobs", "watcher")
    ]
    slurmrestd.version = "v0.0.47"
    with pytest.raises(SchedulerError, match="does not serve"):
        await rest.jobs()
    assert await rest.jobs() == []


async def test_accounting_is_asked_for_every_attempt_uncut(slurmrestd, rest):
    await rest.accounted(100, 200)
    flags = dict.fromkeys(["skip_steps", "show_duplicates", "disable_truncate_usage_time"], "true")
    assert dict(slurmrestd.requests[-1].query) == {"start_time": "100", "end_time": "200"} | flags


async def test_a_token_rotates_and_reaches_no_message(slurmrestd, rest, token_file):
    await rest.jobs()
    slurmrestd.token = "second"
    with pytest.raises(SchedulerError, match=r"511 .* Bad token \.\.\.\. Check `token_file`"):
        await rest.jobs()
    token_file.write_text("second")
    assert await rest.jobs() == []
    token_file.write_text("two\nlines")
    with pytest.raises(SchedulerError, match="must hold one token"):
        await rest.jobs()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"text": '{"jobs": [], "errors": [{"error": "No controller"}]}'}, "cannot list its jobs: No controller"),
        ({"text": "<html>"}, "cannot read"),
        ({"text": "Authentication failure", "status": 500}, "Check `token_file`"),
        ({"status": 302, "headers": {"Location": "/slurm/v0.0.44/nodes"}}, "answers 302"),
    ],
)
async def test_a_bad_reply_is_never_an_empty_list(slurmrestd, rest, reply, message):
    await rest.jobs()
    slurmrestd.reply = web.Response(**reply)
    with pytest.raises(SchedulerError, match=message):
        await rest.jobs()


async def test_a_private_certificate_needs_its_ca_file(slurmrestd, aiohttp_server, token_file, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = await aiohttp_server(slurmrestd.app, ssl=context)
    with pytest.raises(SchedulerError, match="CERTIFICATE_VERIFY_FAILED"):
        await client(server, token_file=token_file).jobs()
    assert await client(server, token_file=token_file, ca_file=tmp_path / "ca.pem").jobs() == []


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"url": "localhost:6820"}, "must be like"),
        ({"url": "http://user:secret@localhost"}, "no login"),
        ({"token_file": "token"}, "needs a `url`"),
        ({"url": "unix:socket", "slurm_conf": "slurm.conf"}, "not used with a `url`"),
        ({"url": "unix:socket", "api_version": "44"}, "api_version"),
    ],
)
def test_settings_that_cannot_work_are_refused(given, message):
    with pytest.raises(UserError, match=message):
        config.convert({"cluster": "c"} | given, SlurmSettings, "here")
