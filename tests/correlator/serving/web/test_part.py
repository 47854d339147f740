from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.refusals import RefusedNode
from stallscope_correlator.store import records
from stallscope_correlator.store.writer import open_store
from tests.support import pages
from tests.support.pages import BEGAN, read


async def test_a_repair_is_judged_only_once_the_node_is_back_under_load(tmp_path, aiohttp_client):
    site = pages.hot_gpu_site(tmp_path, duration_s=480, fault_s=120)
    [node] = site.incident.nodes

    async def after(*given):
        with open_store(tmp_path) as store:
            with store.change() as change:
                for each in given:
                    records.put(change, type(each), [each])
            return await aiohttp_client(pages.app(site._replace(snapshot=store.snapshot())))

    def state(name, start, end=None):
        return NodeState(cluster="real", node=node, state=name, start_time=BEGAN + start, end_time=end and BEGAN + end)

    unrepaired = await (await (await after()).get(f"/nodes/{node}")).text()
    assert ("after its last incident" in unrepaired, "the repair" in unrepaired) == (True, False)

    client = await after(state("drained", 240), RefusedNode(node=node, reason="no such token", start_time=BEGAN))
    assert (await read(client, f"/v1/nodes/{node}"))["repair"] is None
    for path in ("/", f"/nodes/{node}"):
        assert "no such token" in await (await client.get(path)).text()

    client = await after(state("drained", 240, 350), state("available", 350))
    page = await read(client, "/v1/parts", kind="gpu", name=site.incident.part)
    [heat] = (each for each in page["repair"]["measures"] if each["name"] == "gpu_temperature")
    assert page["outage"]["loaded_minutes"] in (2, 3)
    assert heat["before"] > heat["peers"] + 15 > heat["after"]
    assert "Before and after the repair" in await (await client.get(f"/nodes/{node}")).text()
