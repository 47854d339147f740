import pytest

from tests.support import pages
from tests.support.pages import JOB, read


@pytest.mark.parametrize(
    ("typed", "leads_to"),
    [
        *((typed, "jobs/1000?cluster=simulated") for typed in ("1000", " #1000 ", "1000.batch", "JobId=1000")),
        ("900_3.0", "jobs/957?cluster=a"),
        ("900", "jobs?array=900"),
        ("900_[1-5%2]", "jobs?array=900"),
        ("SWEEP-12", "jobs?name=sweep-12"),
        ("Bob", "jobs?owner=bob"),
        ("speech", "jobs?team=speech"),
        ("train", "jobs/team/train?cluster=a"),
    ],
)
async def test_a_name_as_people_type_it_leads_to_its_page(client, typed, leads_to):
    reply = await client.get("/search", params={"q": typed}, allow_redirects=False)

    assert reply.headers.get("Location") == f"./{leads_to}"


async def test_a_node_a_gpu_and_an_incident_are_found_by_each_of_their_names(client, site):
    [node], gpu, name = site.incident.nodes, site.incident.part, site.incident.id
    [serial] = (each["serial"] for each in (await read(client, f"/v1/nodes/{node}"))["gpus"] if each["gpu"] == gpu)
    wanted = {
        f"{node.upper()}.example.org": node,
        gpu[4:].upper(): gpu,
        serial: gpu,
        f"stallscope {name}: thermal": name,
    }

    for typed, found in wanted.items():
        assert [each["name"] for each in (await read(client, "/v1/search", q=typed))["matches"]] == [found]


@pytest.mark.parametrize(
    ("typed", "count"), [("", 0), ("%", 0), ("' OR 1=1 --", 0), ("7", 2), ("sweep-1", 1), ("eep-6", 2)]
)
async def test_what_is_unknown_or_ambiguous_opens_nobodys_job(client, typed, count):
    assert len((await read(client, "/v1/search", q=typed))["matches"]) == count


async def test_jobs_are_listed_by_what_they_lost_and_agree_with_their_pages(client):
    listed, page = await read(client, "/v1/jobs"), await read(client, f"/v1/jobs/{JOB}")
    first = listed["jobs"][0]

    assert (first["job"], first["cause"], first["lost_gpu_seconds"]) == (JOB, "thermal", page["gpu_seconds"]["thermal"])
    assert first["gpu_seconds"] == pytest.approx(sum(page["gpu_seconds"].values()))
    assert listed["jobs"][-1]["lost_gpu_seconds"] is None


async def test_an_array_is_counted_as_a_whole_and_its_pages_hold_each_task_once(client):
    first, second, third = [await read(client, "/v1/jobs", array=900, page=page) for page in (1, 2, 3)]

    assert (second["total"], second["pages"], second["states"]) == (60, 2, {"completed": 59, "failed": 1})
    assert len({each["job"] for each in first["jobs"] + second["jobs"]}) == 60
    assert third["jobs"] == []


@pytest.mark.parametrize(
    ("path", "query", "total"),
    [
        ("jobs", {"name": "sweep-*0"}, 6),
        ("jobs", {"name": "{{7*"}, 1),
        ("jobs", {"team": "Speech", "state": "failed", "owner": ""}, 1),
        ("jobs", {"since": pages.BEGAN + 7200, "owner": "bob"}, 0),
        ("incidents", {"cause": "thermal", "state": "open"}, 1),
        ("incidents", {"cause": "thermal", "state": "ended"}, 0),
        ("incidents", {"cause": "thermal", "page": 9}, 1),
    ],
)
async def test_filters(client, path, query, total):
    assert (await read(client, f"/v1/{path}", **query))["total"] == total


async def test_a_nodes_page_has_its_incident_and_sets_it_against_its_peers(client, site):
    [node] = site.incident.nodes
    page = await read(client, f"/v1/nodes/{node}")
    [heat] = (each for each in page["layers"]["plots"] if each["name"] == "gpu_temperature")

    assert site.incident.id in [each["id"] for each in page["incidents"]["incidents"]]
    assert heat["culprit"]["high"][-10] > heat["peers"]["high"][-10] + 15
    assert (heat["culprit"]["devices"], page["repair"]) == (8, None)
    assert [each["job"] for each in (await read(client, "/v1/jobs", node=node))["jobs"]] == [JOB]
