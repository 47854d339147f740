"""What each role sees and may do, on a real correlator."""

import asyncio
import json

from click.testing import CliRunner

from stallscope_correlator.app.cli import main
from stallscope_correlator.store.database import Snapshot
from tests.support.alerts import until
from tests.support.pages import JOB
from tests.support.security import entries


def jobs_in(reply):
    return {each["job"] for each in json.loads(reply[1])["jobs"]}


async def test_an_owner_reaches_only_their_own_and_their_teams_jobs(correlator, site):
    name, [node] = site.incident.id, site.incident.nodes
    own = [f"/jobs/{JOB}", f"/v1/jobs?job={JOB}&format=text", f"/incidents/{name}", f"/v1/incidents/{name}?format=html"]
    closed = ["/v1/overview", f"/nodes/{node}", "/v1/parts", "/v1/silences", "/metrics", f"/v1/health/{node}"]
    async with correlator() as running:
        assert [(await running.ask("ada", path))[0] for path in own] == [200] * 4
        assert [(await running.ask("ada", path))[0] for path in closed] == [403] * 6
        refused = [await running.ask("bob", path) for path in own]
        assert [status for status, text in refused if "1001" not in text and "ada" not in text] == [404] * 4
        assert jobs_in(await running.ask("ada", "/v1/jobs")) == jobs_in(
            await running.ask("ada", "/v1/jobs?team=language")
        )
        assert JOB in jobs_in(await running.ask("cy", "/v1/jobs"))
        assert jobs_in(await running.ask("bob", "/v1/jobs?owner=ada")) == set()
        assert [json.loads((await running.ask(who, "/v1/incidents"))[1])["total"] for who in ("ada", "bob")] == [1, 0]
        for typed in (JOB, "ada", "lang", "img", node, name):
            assert json.loads((await running.ask("bob", f"/v1/search?q={typed}"))[1])["matches"] == []


async def test_a_node_may_ask_only_about_its_own_health(correlator, site):
    [node] = site.incident.nodes
    async with correlator() as running:
        asked = [(node, node), (node, "other"), ("reader", "other")]
        assert [(await running.ask(who, f"/v1/health/{about}"))[0] for who, about in asked] == [200, 403, 404]


async def test_behind_a_proxy_a_person_is_an_owner_unless_listed(correlator):
    async with correlator(proxy_role="owner", proxy_teams_header="X-Groups") as running:

        async def status(person, teams=""):
            return (await running.ask("proxy", f"/v1/jobs/{JOB}", {"X-Forwarded-User": person, "X-Groups": teams}))[0]

        assert [await status("eve"), await status("eve", "a, language"), await status("reader")] == [404, 200, 200]
        assert (await running.ask("bob", f"/v1/jobs/{JOB}", {"X-Groups": "language"}))[0] == 404


async def test_only_a_responder_responds_never_from_another_site_and_it_is_audited(correlator, site):
    path, asked = f"/v1/incidents/{site.incident.id}/notes", {"kind": "wrong", "true_cause": "power"}
    async with correlator() as running:
        assert [(await running.ask(who, path, json=asked))[0] for who in (None, "ada", "reader")] == [401, 403, 403]
        for elsewhere in ({"Sec-Fetch-Site": "same-site"}, {"Origin": "https://other.example"}, {"Origin": "null"}):
            assert (await running.ask("responder", path, elsewhere, json=asked))[0] == 403
        for bad in ({"link": "javascript:alert(1)"}, {"kind": "wrong"}, {}, {"txet": "x"}, {"text": "x" * 99_999}, [1]):
            assert (await running.ask("responder", path, json=bad))[0] == 400
        assert (await running.ask("responder", "/v1/incidents/x/notes", json=asked))[0] == 404
        assert (await running.ask("responder", path, {"Origin": running.url}, json=asked))[0] == 200
        [note] = json.loads((await running.ask("reader", path.removesuffix("/notes")))[1])["notes"]
        assert json.loads((await running.ask("ada", path.removesuffix("/notes")))[1])["notes"] == []

    [audited] = entries(running.settings.data / "audit/actions.jsonl")
    assert (note["who"], note["true_cause"], audited["who"]) == ("responder", "power", "responder")
    assert site.incident.id in audited["what"]


async def test_without_credentials_nobody_responds_through_a_proxy(correlator):
    asked = {"kind": "job", "name": JOB, "length": "1h"}
    async with correlator(is_open=True) as running:
        assert (await running.ask(None, "/v1/silences", {"X-Forwarded-For": "10.0.0.9"}, json=asked))[0] == 403
        assert (await running.ask(None, "/v1/silences", json=asked))[0] == 200


async def test_commands_ask_the_server_and_say_what_they_say_of_the_directory(correlator, site, tmp_path):
    async with correlator() as running:

        async def run(who, *words, status=0):
            token = tmp_path / "credentials/tokens" / who
            remote = {"STALLSCOPE_SERVER": running.url, "STALLSCOPE_TOKEN_FILE": str(token)}
            done = await asyncio.to_thread(CliRunner().invoke, main, list(map(str, words)), env=remote)
            assert done.exit_code == status, done.output
            return done.stdout or done.stderr

        # The first cycle replaces the provisional results, and must not do so between two answers.
        await until(lambda: Snapshot.of(running.settings.data).files("ledger") != site.snapshot.files("ledger"))
        name, local = site.incident.id, ("--data", running.settings.data)
        assert await run("ada", "explain", JOB) in await run("ada", "explain", JOB, *local)
        assert "no job '1000'" in await run("bob", "explain", JOB, status=1)
        await run("ada", "explain", name, "--html", tmp_path / "saved.html")
        assert site.incident.summary in (tmp_path / "saved.html").read_text()
        assert "needs the role responder" in await run("reader", "incidents", name, "--ack", status=1)
        shown = await run("responder", "incidents", name, "--ack", "--link", "https://tickets.example/7")
        assert "Acknowledged: by responder" in shown
        for words in ([name], [], ["--from", "2026-01-01"]):
            asked = "incidents", *words, "--format", "json"
            assert await run("reader", *asked) == await run("reader", *asked, *local)
        await run("responder", "silence", "--part", site.incident.nodes[0].upper(), "--for", "2h")
        [silence] = json.loads(await run("reader", "silence", "--format", "json"))
        assert (silence["name"], silence["end_time"] - site.now) == (site.incident.nodes[0], 7200)
        usage = "report", "usage", "--by", "user", "--format", "json"
        assert await run("reader", *usage) == await run("reader", *usage, *local)
        assert [row["owner"] for row in json.loads(await run("ada", *usage))] == ["ada"]
        assert "only your own" in await run("bob", *usage, "--team", "language", status=1)
        assert "cannot filter" in await run("bob", "report", "power", status=1)
        assert "https://" in await run("ada", "explain", JOB, "--server", "http://head01.invalid", status=1)
