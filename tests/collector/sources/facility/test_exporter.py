"""Constructed pages of a site's own exporters."""

import asyncio

import pytest
from aiohttp import web
from hypothesis import given, settings

from stallscope_collector.machine.http_pages import LARGEST_PAGE
from tests.support.damage import damaged
from tests.support.inventory import ManagementHost
from tests.support.snmp import poll, pollers

URL = "http://127.0.0.1:9290/metrics"
TARGET = f'[[target]]\nname = "site"\nprotocol = "exporter"\naddress = "{URL}"\n'
POWER = """[[target.map]]
metric = "bmc_watts"
table = "node_power"
column = "power_w"
labels = { target = "bmc-{node}", host = "{node}" }
"""
CHILLER = """[[target.map]]
metric = "water_fahrenheit"
where = { pipe = "supply|cold" }
table = "cooling"
column = "supply_deci_c"
scale = 5.5556
offset = -177.78
missing = [-999]
labels = { loop = "{unit}", side = "primary" }
[[target.map]]
metric = "chiller_alarm"
table = "cooling"
column = "status"
states = { 0 = "ok", 1 = "critical" }
labels = { loop = "{unit}", side = "primary" }
"""
PAGE = """# TYPE bmc_watts gauge
bmc_watts{node="gpu01"} 5.2104e3
bmc_watts{node="gpu02"} 0
bmc_watts{node="gpu03"} NaN
bmc_watts_max{node="gpu01"} 9000
water_fahrenheit{unit="a",pipe="supply"} 50
water_fahrenheit{unit="a",pipe="supply2"} 70
water_fahrenheit{unit="b",pipe="cold"} -999
chiller_alarm{unit="a"} 0
chiller_alarm{unit="b"} 1
"""


def mapped(mappings, page=PAGE):
    return ManagementHost(TARGET + mappings).tick(after_s=10, answers={"pages": {URL: page}})


def test_metrics_become_rows_of_the_facility_tables():
    node = mapped(POWER + CHILLER)
    assert node.health("exporter/site") == ("ok", None)
    assert node.table("node_power") == [
        {"target": "bmc-gpu01", "host": "gpu01", "power_w": 5210},
        {"target": "bmc-gpu02", "host": "gpu02"},  # It cannot measure, which is not 0 W.
    ]
    assert node.table("cooling") == [
        {"target": "site", "loop": "a", "side": "primary", "supply_deci_c": 100, "status": "ok"},
        {"target": "site", "loop": "b", "side": "primary", "status": "critical"},
    ]


@pytest.mark.parametrize(("combine", "watts"), [("sum", 700), ("max", 400), ("min", 300)])
def test_series_are_combined_on_request(combine, watts):
    page = 'bmc_watts{node="a",psu="1"} 300\nbmc_watts{node="a",psu="2"} 400\n'
    assert mapped(f'{POWER}combine = "{combine}"', page).column("node_power", "power_w") == [watts]


@pytest.mark.parametrize(
    ("mapping", "advice"),
    [
        (POWER.replace("bmc_watts", "bmc_wats"), "the page has no reading of `bmc_wats`"),
        (POWER + 'where = { node = "cpu.*" }\n', "no series of `bmc_watts` passes `where`"),
        (POWER.replace("{node}", "{instance}"), "has no label 'instance', only ['node']"),
        (POWER.replace("{node}", "x"), "several series of `bmc_watts` fall in one row"),
    ],
)
def test_a_mapping_that_does_not_fit_the_page_says_why_and_spares_the_others(mapping, advice):
    node = mapped(mapping + CHILLER)
    assert advice in node.health("exporter/site").detail
    assert (node.table("node_power"), len(node.table("cooling"))) == ([], 2)


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("node_power", "nodepower", "Did you mean `node_power`?"),
        ("power_w", "power_watts", "Did you mean `power_w`?"),
        ("host =", "hosts =", "Did you mean `host`?"),
        ("scale =", "scales =", "Did you mean `scale`?"),
        ('loop = "{unit}", ', "", "needs `labels.loop`"),
        ('"primary"', '"primry"', "Did you mean `primary`?"),
        ('"critical"', '"bad"', "unknown status `bad`"),
        ('states = { 0 = "ok", 1 = "critical" }', "", "needs `states`"),
        ("supply|cold", "(supply", "not a regular expression"),
        ("bmc_watts", "bmc_watts{a='b'}", "goes in `where`"),
        ("http://", "", "the page's URL"),
        ("http://", "http://me:pw@", "holds a login"),
    ],
)
def test_a_mistake_in_the_inventory_is_explained(old, new, advice):
    assert advice in ManagementHost((TARGET + POWER + CHILLER).replace(old, new)).health("targets").detail


@settings(derandomize=True, max_examples=150, deadline=None)
@given(damaged('bmc_watts{node="x"} 1e300\nchiller_alarm{unit="x"} 1'))
def test_damage_costs_only_its_lines(lines):
    node = mapped(POWER + CHILLER, f"{lines}\n{PAGE}")
    assert node.health("exporter/site").status != "failing"
    assert 5210 in node.column("node_power", "power_w")
    assert 100 in node.column("cooling", "supply_deci_c")


def test_a_damaged_line_is_counted():
    node = mapped(POWER, 'bmc_watts{node="a"} 1\nbmc_watts{node="b} 2\nother{ 3\n')
    assert [row["dropped_values"] for row in node.table("source_health") if row["source"] != "targets"] == [1]


async def test_pages_are_fetched_side_by_side_and_within_limits(aiohttp_server, tmp_path):
    release = asyncio.Event()

    async def serve(request):
        if (name := request.match_info["name"]) == "stuck":
            await release.wait()
        return web.Response(
            text="#" * (LARGEST_PAGE + 1) if name == "huge" else PAGE, status=503 if name == "ill" else 200
        )

    app = web.Application()
    app.router.add_get("/{name}", serve)
    server = await aiohttp_server(app)
    targets = (
        TARGET.replace("site", name).replace(URL, str(server.make_url(name)))
        for name in ("stuck", "sound", "huge", "ill")
    )
    (path := tmp_path / "site.toml").write_text("".join(target + POWER for target in targets))
    stuck, *others = (asyncio.create_task(poll(each)) for each in pollers({"targets": {"inventory": str(path)}}))
    sound, huge, ill = await asyncio.gather(*others)
    assert [row.power_w for row in sound.rows] == [5210, None]
    assert "larger than the limit" in huge.health.detail
    assert "HTTP 503" in ill.health.detail
    assert not stuck.done()
    release.set()
    assert (await stuck).rows == sound.rows
