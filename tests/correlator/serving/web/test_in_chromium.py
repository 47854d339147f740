import pytest
from aiohttp import web
from click.testing import CliRunner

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
        reply = await client.get(request.raw_path.removeprefix("/tools/gpus"))
        headers = {name: reply.headers[name] for name in ("Content-Type", "Content-Security-Policy")}
        return web.Response(status=reply.status, body=await reply.read(), headers=headers)

    app = web.Application()
    app.router.add_get("/tools/gpus/{path:.*}", forward)
    return str((await aiohttp_server(app)).make_url("/tools/gpus/"))


async def assert_sound(tab):
    """It fits the window, its style passed the policy, and no user's text has become an element."""
    assert await tab.value("document.documentElement.scrollWidth <= innerWidth")
    assert await tab.value("getComputedStyle(document.body).maxWidth") == "1200px"
    assert await tab.texts("img, script, h1 i") == []
    assert tab.complaints == []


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
    assert SHOWN_NAME in (await tab.texts("#reply pre"))[0]
    assert "points to the cluster" in (await tab.texts(".lead"))[0]

    await tab.open(runbook, PHONE)
    await assert_sound(tab)
    assert len(await tab.texts(".prose h1")) == 1
    assert len(tab.fetched) == 4
    assert all(url.startswith(proxy) for url in tab.fetched)


async def test_odd_ids_are_found_by_the_box_and_by_their_path(tab, proxy):
    await tab.open(f"{proxy}jobs/{ODD_IDS[0]}")
    assert await tab.texts("h1") == [f"Job {ODD_IDS[0]}"]

    await tab.value(f"document.querySelector('input').value = {ODD_IDS[1]!r}")
    await tab.click("button")
    await assert_sound(tab)
    assert await tab.texts("h1") == [f"Job {ODD_IDS[1]}"]
    assert await tab.value("document.querySelector('nav a').href") == proxy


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
    assert "Simulated data." in (await tab.texts(".notice"))[0]
    assert len(shades) == len(await tab.texts("figure")) > 10
    assert len(set(shades)) == 1
    assert await tab.value("document.querySelector('#gpu_temperature .culprit .median').getBBox().height") > 20
