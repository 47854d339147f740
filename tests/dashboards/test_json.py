"""The files that users install: current, valid by Grafana's schema, and sound by our own rules."""

import json
import re
from copy import deepcopy
from itertools import combinations
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from dashboards.source.build import built
from stallscope_correlator.serving.reports.colours import COLOURS
from tests.dashboards.grafana import DASHBOARDS, EVERY, FOLDER
from tests.support.commands import need, output

SCHEMA = Path(__file__).with_name("schema")
UNITS = {"none", "short", "locale", "percent", "percentunit", "s", "ms", "celsius", "watt", "bytes", "binBps", "Mbits"}
UNITS |= {"cps", "flowlpm", "suffix: MHz"}
BUILT_IN = {"__timeFrom", "__timeTo", "__timeFilter", "__timeGroupAlias", "__interval", "__interval_ms"}
BUILT_IN |= {"__data", "__url_time_range", "__all", "1"}
each_dashboard = pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=DASHBOARDS)


@pytest.fixture(scope="module")
def types():
    need("node")
    if not (generator := SCHEMA / "node_modules/.bin/ts-json-schema-generator").exists():
        pytest.skip("needs `npm ci --prefix tests/dashboards/schema`")
    flags = "--type", "Types", "--no-type-check", "--no-top-ref", "--expose", "none"
    return json.loads(output(generator, "--path", SCHEMA / "types.ts", *flags))["properties"]


def complaints(types, dashboard):
    dashboard = deepcopy(dashboard)
    for annotation in dashboard.get("annotations", {}).get("list", []):
        del annotation["target"]  # The schema knows only the target of Grafana's own annotations.
    checks = [(types["dashboard"], dashboard)]
    for panel in dashboard["panels"]:
        own = {"options": panel.get("options"), "custom": panel["fieldConfig"]["defaults"].get("custom")}
        checks.append((types[panel["type"]], {key: value for key, value in own.items() if value}))
        checks += [
            (_type_of(types, panel, name), value) for name, value in properties(panel) if name != "custom.hidden"
        ]
    from jsonschema import Draft7Validator  # It takes seconds, which every test process would pay.

    return [error.message[:200] for schema, value in checks for error in Draft7Validator(schema).iter_errors(value)]


def _type_of(types, panel, name):
    any_panel = types["dashboard"]["properties"]["panels"]["items"]["anyOf"][0]
    schema = any_panel["properties"]["fieldConfig"]["properties"]["defaults"]
    schema = types[panel["type"]] if name.startswith("custom.") else schema
    for key in name.split("."):
        schema = schema["properties"][key]
    return schema


def properties(panel):
    return [
        (each["id"], each["value"]) for override in panel["fieldConfig"]["overrides"] for each in override["properties"]
    ]


def variables(dashboard):
    return {variable["name"] for variable in dashboard["templating"]["list"]}


def test_the_json_is_current():
    assert built() == {path: path.read_text() for path in FOLDER.glob("*.json") if path.stem != "stallscope-itself"}


def test_grafanas_schema_accepts_each_dashboard_and_would_notice_a_slip(types):
    assert [(each["uid"], found) for each in EVERY if (found := complaints(types, each))] == []
    for right, wrong in ('"graphTooltip"', '"graphToolTip"'), ('"stepAfter"', '"step"'), ('"color-text"', '"colour"'):
        assert complaints(types, json.loads(json.dumps(DASHBOARDS["job"]).replace(right, wrong)))


def test_the_uids_that_alerts_link_to_exist_once():
    assert len({each["uid"] for each in EVERY}) == len({each["title"] for each in EVERY}) == len(EVERY)
    assert DASHBOARDS.keys() >= {"fleet", "job", "node", "network", "storage", "power", "capacity"}
    assert "job" in variables(DASHBOARDS["job"])
    assert "node" in variables(DASHBOARDS["node"])


@each_dashboard
def test_panels_have_their_own_id_and_place(dashboard):
    def cells(place):
        return {(place["x"] + x, place["y"] + y) for x in range(place["w"]) for y in range(place["h"])}

    for one, other in combinations(dashboard["panels"], 2):
        assert one["id"] != other["id"]
        assert not cells(one["gridPos"]) & cells(other["gridPos"])
    assert max(x for panel in dashboard["panels"] for x, _ in cells(panel["gridPos"])) == 23


@each_dashboard
def test_each_panel_explains_itself_and_its_emptiness_in_known_units(dashboard):
    for panel in dashboard["panels"]:
        defaults = panel["fieldConfig"]["defaults"]
        assert panel["description"].endswith(".")
        assert defaults["noValue"].endswith(".")
        assert panel["type"] != "timeseries" or defaults["unit"] in UNITS
        assert {value for name, value in properties(panel) if name == "unit"} <= UNITS
        assert panel["datasource"]["uid"] in ("${datasource}", "-- Dashboard --")


@each_dashboard
def test_only_work_is_green_and_each_cause_keeps_its_colour(dashboard):
    assert "green" not in json.dumps(dashboard)
    for panel in dashboard["panels"]:
        if panel["type"] in ("stat", "table"):  # Without thresholds of its own, Grafana starts from green.
            assert panel["fieldConfig"]["defaults"]["thresholds"]["steps"][0]["color"] != COLOURS["working"]
        for override in panel["fieldConfig"]["overrides"]:
            if (name := override["matcher"]["options"]) in COLOURS:
                assert override["properties"][0]["value"]["fixedColor"] == COLOURS[name]


@each_dashboard
def test_every_variable_that_is_used_exists(dashboard):
    assert set(re.findall(r"\$\{?(\w+)", json.dumps(dashboard))) <= variables(dashboard) | BUILT_IN


@each_dashboard
def test_each_link_leads_somewhere_and_takes_the_range_and_data_source_along(dashboard):
    assert all(link["keepTime"] for link in dashboard["links"] if link["url"].startswith("/d/"))
    links = [(link["url"], "") for link in dashboard["links"] if link["url"].startswith("/d/")]
    for panel in dashboard["panels"]:
        for url in (link["url"] for name, value in properties(panel) if name == "links" for link in value):
            assert "${__url_time_range}" in url or {"from", "to"} <= parse_qs(urlsplit(url).query).keys()
            links.append((url, panel["targets"][0]["rawSql"]))
    for url, sql in links:
        target = DASHBOARDS[urlsplit(url).path.removeprefix("/d/stallscope-")]
        assert set(re.findall(r"var-(\w+)", url)) <= variables(target)
        assert all(f'AS "{column}"' in sql for column in re.findall(r"__data\.fields\.(\w+)", url))
        assert "${datasource:queryparam}" in url


def test_the_provisioned_data_source_is_one_that_the_dashboards_offer():
    [source] = yaml.safe_load((FOLDER / "provisioning/datasources/stallscope.yaml").read_text())["datasources"]
    [provider] = yaml.safe_load((FOLDER / "provisioning/dashboards/stallscope.yaml").read_text())["providers"]
    for dashboard in DASHBOARDS.values():
        offered = dashboard["templating"]["list"][0]
        assert offered["query"] == source["type"]
        assert re.search(offered["regex"].split("/")[1], source["name"])
    manual = (FOLDER.parent / "docs/grafana.md").read_text()
    assert [
        word for word in (provider["options"]["path"], *re.findall(r"\$(\w+)", str(source))) if word not in manual
    ] == []
