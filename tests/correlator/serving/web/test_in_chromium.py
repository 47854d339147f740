import pytest
from aiohttp import web
from click.testing import CliRunner
from yarl import URL

from stallscope_correlator.app.cli import main
from tests.support.browser import chromium, new_tab
from tests.support.pages import JOB, NAME, ODD_IDS

pytestmark = pytest.mark.slow
PHONE = 360
SHOWN_NAME = NAME.replace("\n", "\\n")


@pytest.fixture(scope="module")
def devtools(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as address:
        yield address


@pytest.fixture
async def tab(devtools):
    async with new_tab(devtools) as opened:
        yield opened


@pytest.fixture
async def proxy(client, aiohttp_server):
    """The address of the pages behind a proxy that strips a prefix."""

    async def forward(request):
        reply = await client.get(URL(request.raw_path.removeprefix("/tools/gpus"), encoded=True), allow_redirects=False)
        passed = "Content-Type", "Content-Security-Policy", "Location"
        headers = {name: reply.headers[name] for name in passed if name in reply.headers}
        return web.Response(status=reply.status, body=await reply.read(), headers=headers)

    app = web.Application()
    app.router.add_get("/tools/gpus/{path:.*}", forward)
    return str((await aiohttp_server(app)).make_url("/tools/gpus/"))


async def assert_sound(tab):
    """It fits the window, its style passed the policy, and no user's text has become an element."""
    assert await tab.value("document.documentElement.scrollWidth <= innerWidth")
    assert await tab.value("getComputedStyle(document.body).maxWidth") == "1200px"
    assert await tab.texts("img, body script, h1 i") == []
    assert [each for each in tab.complaints if "status of 4" not in each] == []


async def fill(tab, selector, text):
    await tab.value(f"document.querySelector({selector!r}).value = {text!r}")


async def search(tab, text):
    await fill(tab, "nav input", text)
    await tab.click("nav button")
    await assert_sound(tab)
    return (await tab.texts("h1"))[0]


async def test_on_a_phone_behind_a_proxy_links_lead_from_the_overview_to_the_job_and_the_runbook(tab, proxy, site):
    await tab.open(proxy, PHONE)
    await assert_sound(tab)
    assert SHOWN_NAME in (await tab.texts("#losing .what"))[0]

    await tab.click("#open a")
    await assert_sound(tab)
    assert await tab.texts("h1") == [site.incident.summary]
    assert SHOWN_NAME in await tab.texts("#jobs td")
    assert (await tab.texts("aside pre"))[1].startswith(f"scontrol update NodeName={site.incident.nodes[0]} ")
    assert await tab.texts(".layer:has(.unmeasured) h3") == ["FACILITY"]
    runbook = await tab.value("document.querySelector('aside .links a').href")

    await tab.click("#jobs a")
    await assert_sound(tab)
    assert SHOWN_NAME in (await tab.texts("h1"))[0]
    assert SHOWN_NAME in await tab.value("document.querySelector('#reply pre').textContent")
    assert "points to the cluster" in (await tab.texts(".lead"))[0]

    await tab.open(runbook, PHONE)
    await assert_sound(tab)
    assert len(await tab.texts(".prose h1")) == 1
    assert len(tab.fetched) == 4
    assert all(url.startswith(proxy) for url in tab.fetched)


async def test_odd_ids_are_found_by_the_box_and_by_their_path(tab, proxy):
    await tab.open(f"{proxy}jobs/{ODD_IDS[0]}")
    assert await tab.texts("h1") == [f"Job {ODD_IDS[0]}"]

    assert await search(tab, ODD_IDS[1]) == f"Job {ODD_IDS[1]}"
    assert await tab.value("document.querySelector('nav a').href") == proxy


async def test_from_a_users_name_to_a_task_and_its_array(tab, proxy):
    await tab.open(proxy, PHONE)
    assert await search(tab, "bob") == "Jobs of bob"

    await fill(tab, "#filters [name=state]", "failed")
    await tab.click("#filters button")
    await tab.click("#jobs .id a")
    assert (await tab.texts(".lead"))[0].startswith("It failed at")

    await tab.click("#about a[href*=array]")
    await tab.click("#pager [rel=next]")
    await assert_sound(tab)
    assert (await tab.texts("h1"), len(await tab.texts("#jobs tbody tr"))) == (["Array 900"], 10)
    assert "59 completed, 1 failed" in (await tab.texts("#totals"))[0]


async def test_from_a_node_to_its_incident_its_gpu_and_the_list(tab, proxy, site):
    [node] = site.incident.nodes
    await tab.open(proxy, PHONE)
    assert await search(tab, node) == f"Node {node}"

    await tab.click(f"#incidents a[href*='{site.incident.id}']")
    await tab.click("#culprit a")
    await assert_sound(tab)
    assert await tab.texts("h1") == [f"GPU {site.incident.part}"]

    await tab.click("nav a[href$=incidents]")
    await assert_sound(tab)
    assert site.incident.summary in (await tab.texts("#incidents .what"))[0]


async def test_a_mistyped_address_leads_on_to_what_was_meant(tab, proxy):
    await tab.open(f"{proxy}jobs/bob", PHONE)
    await assert_sound(tab)
    await tab.click("#onward a")

    assert await tab.texts("h1") == ["Jobs of bob"]


async def test_a_refresh_keeps_what_was_typed_and_says_when_nothing_answers(tab, client):
    async def refresh():
        await tab.call("Runtime.evaluate", expression="refresh()", awaitPromise=True)
        shown = "document.querySelector('input').value, !!document.querySelector('main').old, !unanswered.hidden"
        return await tab.value(f"[{shown}]")

    await tab.open(client.make_url("/"))
    await fill(tab, "nav input", "10")
    await tab.value("document.querySelector('main').old = true")
    assert await refresh() == ["10", False, False]
    await client.close()
    assert await refresh() == ["10", False, True]


async def log_in(tab, running, who):
    await tab.call("Network.setExtraHTTPHeaders", headers={"Authorization": f"Bearer {running.tokens[who]}"})
    await tab.open(running.url, PHONE)


async def test_on_call_acknowledges_notes_judges_and_silences(tab, correlator, aiohttp_server, site):
    async with correlator() as running:
        await log_in(tab, running, "responder")
        await tab.click(f"#open a[href*='{site.incident.id}']")
        await tab.click("#acknowledge button")
        await fill(tab, "#note [name=text]", "<i>fan</i> ordered")
        await fill(tab, "#note [name=link]", "https://tickets.example/7")
        await tab.click("#note button")
        await tab.click("button[value=right]")
        await fill(tab, "#wrong select", "power")
        await tab.click("button[value=wrong]")
        await assert_sound(tab)
        notes = await tab.texts("#notes article")
        assert ["acknowledged" in notes[0], "<i>fan</i>" in notes[1], "right" in notes[2], "power" in notes[3]] == [
            True
        ] * 4

        await tab.click("#silence button[formaction*=gpu]")
        await tab.click("nav a")
        await assert_sound(tab)
        assert "taken by responder" in (await tab.texts("#open"))[0]
        assert site.incident.part in (await tab.texts("#held .silenced"))[0]
        await tab.click("#held button")
        assert await tab.texts(".silenced") == []

        async def other_site(_):
            form = (
                f"<form method=post action='{running.url}/silences?kind=job&name={JOB}'><button name=length value=1h>"
            )
            return web.Response(text=form, content_type="text/html")

        (app := web.Application()).router.add_get("/", other_site)
        await tab.open((await aiohttp_server(app)).make_url("/"))
        await tab.click("button")
        assert (await tab.texts("h1"), await running.ask("reader", "/v1/silences")) == (["Forbidden"], (200, "[]"))


async def test_an_owner_starts_at_their_jobs_and_every_link_is_open_to_them(tab, correlator, site):
    async with correlator() as running:
        await log_in(tab, running, "ada")
        assert await tab.texts("#jobs .id") == [JOB]
        await tab.click("#jobs .id a")
        assert (len(await tab.texts("#suggestions p")), await tab.texts("form[method=post]")) == (1, [])
        await tab.click(f"main a[href*='{site.incident.id}']")
        await assert_sound(tab)
        assert await tab.texts("form[method=post], a[href*='nodes/'], a[href*='parts?']") == []

        await tab.open(f"{running.url}/nodes/{site.incident.nodes[0]}", PHONE)
        await assert_sound(tab)
        assert await tab.texts("h1") == ["Forbidden"]


@pytest.mark.parametrize("kind", ["job", "incident"])
async def test_a_saved_page_stands_alone_with_every_plot_on_one_axis(tab, site, tmp_path, kind):
    name, path = JOB if kind == "job" else site.incident.id, tmp_path / "saved.html"
    done = CliRunner().invoke(main, ["explain", name, "--data", str(site.snapshot.folder), "--html", str(path)])
    assert done.exit_code == 0, done.output

    await tab.open(path.as_uri())
    await assert_sound(tab)
    edges = "each => { const box = each.getBoundingClientRect(); return [box.left, box.right].join() }"
    shades = await tab.value(f"[...document.querySelectorAll('path.shade')].map({edges})")

    assert tab.fetched == [path.as_uri()]
    assert await tab.texts("a:not([href^='#']), form") == []
    stale, simulated = await tab.texts(".notice")
    assert ("These results end at 2026-09-21" in stale, "Simulated data." in simulated) == (True, True)
    assert len(shades) == len(await tab.texts("figure")) > 10
    assert len(set(shades)) == 1
    assert await tab.value("document.querySelector('#gpu_temperature .culprit .median').getBBox().height") > 20
