"""Aggressors, ranks' stacks and overloaded servers, on the pages and in `explain`. The results are scripted."""

import re

import msgspec
import pytest

from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.common.records.responses import Silence
from stallscope_correlator.common.records.risks import Risk
from stallscope_correlator.common.security.viewer import Viewer
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts import details, message
from stallscope_correlator.serving.reports.attempts import find
from stallscope_correlator.serving.web import job
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.time_axis import TimeSpan
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support import pages
from tests.support.incidents import Site, T

STACKS = "Python stacks: rank 5 on n1 is in `<img src=x>`, [red]secret\x1b[2J.py:212"


@pytest.fixture
def scripted(tmp_path):
    with open_store(tmp_path) as store:
        site, ran = (
            Site(store),
            {"cluster": "c", "attempt": T, "state": "running", "start_time": T, "seen_time": T + 99},
        )
        site.put(Job(job="7", owner="ada", **ran), Job(job="88", owner="bob", team="speech", name=pages.NAME, **ran))
        yield site


@pytest.fixture
def shown(scripted, aiohttp_client):
    async def get(path):
        client = await aiohttp_client(pages.app(pages.Site(scripted.store.snapshot(), None, T + 99)))
        reply = await client.get(path)
        assert reply.status == 200, await reply.text()
        return await reply.text()

    return get


def words(html):
    return " ".join(re.sub(r"<[^>]+>", "", html).split())


async def test_the_aggressors_owner_is_named_but_not_to_the_owner_of_the_job(scripted, shown):
    scripted.stalled(0, 60, aggressor="88", evidence=["job 88 has taken 51% of its traffic"])
    for path in ("/jobs/7", "/jobs/7?format=text"):
        assert re.search(r"aused by job 88 .*, of bob in team speech", words(await shown(path)))
    assert "<img" not in await shown("/jobs/7")

    with open_views(scripted.store.folder) as views:
        context = PageContext(views, scripted.store.snapshot(), CorrelatorSettings(), T + 99, Viewer("ada"))
        page = job.load(context, find(views, "7")[0], [], TimeSpan())
    assert (page.aggressors, b"bob" in msgspec.json.encode(page)) == ({}, False)


async def test_stacks_and_mounts_stay_text(scripted, shown):
    scripted.stalled(0, 60, cause="hang", evidence=[STACKS], not_measured=["gpu_activity", "mount my_<b>ucket"])
    page, text = await shown("/jobs/7"), await shown("/jobs/7?format=text")
    assert "in `&lt;img src=x&gt;`, [red]secret\\x1b[2J.py:212" in page
    assert "gpu activity, mount my_&lt;b&gt;ucket" in page
    assert "[red]secret\\x1b[2J.py:212" in text


@pytest.mark.parametrize(("jobs", "sees_them"), [(["7"], True), (["7", "88"], False)])
def test_an_owner_sees_an_incidents_stacks_only_if_they_must_be_of_its_own_job(scripted, jobs, sees_them):
    for each in jobs:
        scripted.stalled(0, 60, job=each, beside=True, evidence=[STACKS])
    scripted.step(60), scripted.step(70)
    [incident] = (each.incident for each in scripted.tracker.state.incidents)
    seen = details.load(scripted.store.snapshot(), incident.id, CorrelatorSettings(), Viewer("ada"))
    assert (incident.evidence, "secret" in message.text(seen)) == ([STACKS], sees_them)


def overloaded(scripted):
    about = {"part_kind": "job", "part": "7", "node": "n1", "summary": "the server of job 7 is overloaded"}
    scripted.put(
        Risk(
            kind="server_overloaded",
            severity="warning",
            owner="operations",
            start_time=T,
            evidence=["requests queued: up to 1,085"],
            **about,
        )
    )
    scripted.append(
        "ledger",
        [
            {
                "job": "7",
                "cluster": "c",
                "attempt": T,
                "settled": T + 60,
                "time": T,
                "node": "n1",
                "state": "working",
                "gpu_ms": 60_000,
            }
        ],
    )


async def test_an_overloaded_server_alerts_and_both_pages_say_so(scripted, shown):
    overloaded(scripted)
    assert scripted.step(70) == [("firing", "overload")]
    assert re.search("No stall was found.* has been overloaded since .* up to 1,085", words(await shown("/jobs/7")))
    [incident] = (each.incident for each in scripted.tracker.state.incidents)
    page = await shown(f"/incidents/{incident.id}")
    assert ('jobs/7"' in page, "Add replicas" in page) == (True, True)


def test_silencing_the_job_holds_back_its_overload(scripted):
    overloaded(scripted)
    scripted.put(NodeState(cluster="c", node="n1", state="available", gpus=1, start_time=0))
    scripted.put(Silence(kind="job", name="7", cluster="c", who="ada", reason="batch", start_time=T, end_time=T + 999))
    assert scripted.step(70) == []
    assert [each.incident.held for each in scripted.tracker.state.incidents] == ["silenced"]


async def test_evidence_does_not_repeat_the_summary_and_real_data_is_not_labelled_simulated(scripted, shown):
    chains = ["GPU 1 is hot → all 8 GPUs lost time", "loop c1: no flow → GPU 1 is hot → all 8 GPUs lost time"]
    scripted.stalled(0, 60, summary="GPU 1 is hot", evidence=chains)
    for path in ("/jobs/7", "/jobs/7?format=text"):
        said = await shown(path)
        assert (said.count("all 8 GPUs lost time"), "no flow" in said) == (1, True)
    assert "Simulated" not in await shown("/")
