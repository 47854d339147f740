import aiohttp
import pytest

from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.serving.web.query_pool import Limits
from stallscope_correlator.store.writer import open_store
from tests.support import pages
from tests.support.incidents import Site, T
from tests.support.pages import BEGAN, GAP, JOB, NAME, read


def at(layers, name, side, time):
    [plot] = (each for each in layers["plots"] if each["name"] == name)
    return plot[side]["median"][(time - layers["since"]) // layers["step_s"]]


async def test_an_incident_sets_its_culprit_against_its_peers_and_leaves_gaps_open(client, site):
    page = await read(client, f"/v1/incidents/{site.incident.id}", since=BEGAN)
    layers, late = page["layers"], site.now - 20
    [heat] = (each for each in layers["plots"] if each["name"] == "gpu_temperature")

    assert page["message"].startswith(page["headline"])
    assert [job["name"] for job in page["jobs"]] == [NAME]
    assert (heat["culprit"]["devices"], heat["peers"]["devices"]) == (1, 23)
    assert at(layers, "gpu_temperature", "culprit", late) > at(layers, "gpu_temperature", "peers", late) + 20
    assert at(layers, "progress", "peers", late) < 90
    assert [time for time in range(BEGAN + 40, BEGAN + 100) if at(layers, "sm_clock", "peers", time) is None] == [*GAP]
    # The BMCs, which were polled every 10 s, stopped answering at second 100.
    assert all(at(layers, "node_power", "peers", BEGAN + second) for second in range(15, 145))
    assert at(layers, "node_power", "peers", BEGAN + 165) is None
    assert layers["not_measured"] == ["facility"]


async def test_a_long_range_is_read_from_roll_ups_that_agree_with_the_seconds(client, site):
    path, minute = f"/v1/jobs/{JOB}", BEGAN + 120
    fine, coarse = [(await read(client, path, since=since))["layers"] for since in (BEGAN, BEGAN - 3 * 3600)]

    assert (fine["step_s"], coarse["step_s"]) == (1, 60)
    assert [plot["name"] for plot in coarse["plots"]] == [plot["name"] for plot in fine["plots"]]
    for name, side in (("gpu_temperature", "culprit"), ("cpu_busy", "culprit"), ("progress", "peers")):
        seconds = [value for time in range(minute, minute + 60) if (value := at(fine, name, side, time)) is not None]
        assert at(coarse, name, side, minute) == pytest.approx(sum(seconds) / len(seconds), rel=0.005)
        assert at(coarse, name, side, BEGAN - 120) is None


async def test_a_job_on_a_shared_node_shows_only_its_own_gpus(client):
    page = await read(client, "/v1/jobs/1001")

    assert {plot["peers"]["devices"] for plot in page["layers"]["plots"] if plot["layer"] == "gpu"} == {2}
    assert not any(plot["culprit"] for plot in page["layers"]["plots"])
    assert page["verdict"][0].startswith("No stall was found")


async def test_the_overview_lists_what_is_wrong_now(site, aiohttp_client):
    page = await read(await aiohttp_client(pages.app(site, hosts="spare[1-2]")), "/v1/overview")

    assert page["open"][0]["id"] == site.incident.id
    assert [(job["job"], job["cause"], job["is_stalled"]) for job in page["losing_jobs"]] == [(JOB, "thermal", True)]
    assert page["sight"]["is_current"]
    assert {"spare1", "spare2"} <= set(page["sight"]["silent_nodes"])


async def test_the_overview_says_when_no_agent_reports(site, aiohttp_client):
    client = await aiohttp_client(pages.app(site, later_s=3600))
    page = await (await client.get("/")).text()

    assert "<h1>No agent is reporting</h1>" in page
    assert "Not known." in page


async def test_a_new_correlator_says_that_it_knows_nothing(tmp_path):
    settings = CorrelatorSettings(data=tmp_path, listen="127.0.0.1:0")
    async with serving(settings) as address, aiohttp.request("GET", f"http://{address}/") as reply:
        page = await reply.text()

    assert '<div class="status unmeasured">\n  <h1>No agent has reported yet</h1>' in page
    assert "unsafe" not in reply.headers["Content-Security-Policy"]
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none';")


async def test_an_attempt_is_chosen_by_cluster_and_number(client):
    page = await read(client, "/v1/jobs/7", cluster="b", attempt=2)

    assert (page["job"]["attempt"], [each["attempt"] for each in page["other_attempts"]]) == (2, [3])
    assert (page["verdict"], page["layers"]) == (["It has held no GPU."], None)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/v1/jobs/7", 404, "clusters a and b each have a job '7'; choose one with `cluster=`"),
        ("/v1/jobs/7?attempt=last", 400, "$.attempt"),
        ("/v1/jobs/7?since=5&until=5", 400, "`since` must be before `until`"),
        ("/v1/jobs/7?until=99999999999999999999", 400, "$.until"),
        ("/v1/incidents/x'--", 404, "no incident"),
        ("/incidents/<b>", 404, "no incident &#39;&lt;b&gt;&#39;"),
        ("/runbooks/..%2F..%2FREADME", 404, "no runbook"),
    ],
)
async def test_a_bad_request_is_told_why(client, path, status, words):
    reply = await client.get(path)

    assert (reply.status, words in await reply.text()) == (status, True)


async def test_an_unknown_address_or_method_gets_a_page_or_json(client):
    page, api = await client.post("/"), await client.get("/v1/nothing")

    assert (page.status, page.content_type, api.status, list(await api.json())) == (405, "text/html", 404, ["error"])


@pytest.mark.parametrize(
    ("host", "settings", "status"),
    [
        ("other.example", {}, 421),
        ("localhost:9750", {}, 404),
        ("[::1]:9750", {}, 404),
        ("gpus.example", {"alerts": AlertSettings(public_url="https://gpus.example/stallscope")}, 404),
        ("other.example", {"insecure": True}, 404),
    ],
)
async def test_a_private_port_answers_only_to_its_own_names(site, aiohttp_client, host, settings, status):
    client = await aiohttp_client(pages.app(site, **settings))

    assert (await client.get("/runbooks/none", headers={"Host": host})).status == status


@pytest.mark.parametrize(("limits", "status"), [(Limits(admitted=0), 503), (Limits(seconds=0), 504)])
async def test_a_page_past_a_limit_is_refused(site, aiohttp_client, limits, status):
    client = await aiohttp_client(pages.app(site, limits=limits))

    assert (await client.get("/v1/overview")).status == status


async def test_the_overview_counts_a_host_without_gpus_apart(client, site):
    seen = (await read(client, "/v1/overview"))["sight"]
    others = seen["other_hosts"] + len(seen["silent_other_hosts"])

    assert (seen["reporting_nodes"], others) == (len(site.snapshot.manifest.latest) - 1, 1)


async def test_the_overview_ranks_by_cost_and_passes_over_routine_checkpoints(tmp_path, aiohttp_client):
    own = {"part_kind": None, "part": None, "beside": True}
    with open_store(tmp_path) as store:
        made = Site(store)
        made.stalled(0, 600, job="chronic", chronic=True, gpus=4096, **own)
        made.stalled(590, 600, job="saving", cause="checkpoint", gpus=2048, **own)
        made.stalled(100, 600, job="slowed", gpus=128, lost_fraction=0.2, beside=True)
        made.stalled(300, 600, job="hung", cause="hang", gpus=32, lost_fraction=1.0, **own)
        made.step(600)
        client = await aiohttp_client(pages.app(pages.Site(store.snapshot(), None, T + 600)))
    page = await read(client, "/v1/overview")

    assert [(each["cause"], each["losing_gpus"]) for each in page["open"][:2]] == [("hang", 32), ("storage", 25.6)]
    assert [(each["job"], each["is_stalled"]) for each in page["losing_jobs"]] == [
        ("hung", True),
        ("slowed", True),
        ("chronic", False),
    ]


@pytest.mark.parametrize("path", ["/", "/incidents", "/jobs", f"/jobs/{JOB}"])
async def test_simulated_figures_are_labelled(client, path):
    assert "Simulated data." in await (await client.get(path)).text()
