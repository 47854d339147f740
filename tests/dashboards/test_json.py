"""The files that users install are current, and keep our own rules."""

import json
import re
from itertools import combinations
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from dashboards.source.build import built
from stallscope_correlator.serving.reports.colours import COLOURS
from tests.dashboards.grafana import DASHBOARDS, EVERY, FOLDER, panels

UNITS = {"none", "short", "locale", "percent", "percentunit", "s", "ms", "celsius", "watt", "bytes", "binBps", "Mbits"}
UNITS |= {"cps", "flowlpm", "suffix: MHz", "mbytes", "reqps", "time:YYYY-MM-DD HH:mm:ss"}
BUILT_IN = {"__timeFrom", "__timeTo", "__timeFilter", "__timeGroupAlias"}
BUILT_IN |= {"__data", "__url_time_range", "__all", "__field", "__cell_0"}
each_dashboard = pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=DASHBOARDS)


def properties(panel):
    return [
        (each["id"], each["value"]) for override in panel["fieldConfig"]["overrides"] for each in override["properties"]
    ]


def variables(dashboard):
    return {variable["name"] for variable in dashboard["templating"]["list"]}


def test_the_json_is_current():
    assert built() == {path: path.read_text() for path in FOLDER.glob("*.json") if path.stem != "stallscope-itself"}


def test_the_uids_that_alerts_link_to_exist_once():
    assert len({each["uid"] for each in EVERY}) == len({each["title"] for each in EVERY}) == len(EVERY)
    assert DASHBOARDS.keys() >= {"fleet", "job", "node", "network", "storage", "power", "capacity"}
    assert "job" in variables(DASHBOARDS["job"])
    assert "node" in variables(DASHBOARDS["node"])


@each_dashboard
def test_panels_have_their_own_id_title_and_place(dashboard):
    def cells(place):
        return {(place["x"] + x, place["y"] + y) for x in range(place["w"]) for y in range(place["h"])}

    rows = [each for each in dashboard["panels"] if each["type"] == "row"]
    for one, other in combinations([*rows, *panels(dashboard)], 2):
        assert one["id"] != other["id"]
        assert one["type"] == "row" or one["title"] != other["title"]
    for together in dashboard["panels"], *(row["panels"] for row in rows):
        for one, other in combinations(together, 2):
            assert not cells(one["gridPos"]) & cells(other["gridPos"])
        assert max(x for panel in together for x, _ in cells(panel["gridPos"])) == 23


@each_dashboard
def test_each_panel_explains_itself_in_known_units_and_has_its_own_query(dashboard):
    for panel in panels(dashboard):
        assert panel["description"].endswith(".")
        assert panel["type"] != "timeseries" or panel["fieldConfig"]["defaults"]["unit"] in UNITS
        assert {value for name, value in properties(panel) if name == "unit"} <= UNITS
        # A panel that reuses another's query can keep the data of the job that was open before.
        assert panel["datasource"]["uid"] == "${datasource}"
        assert "--" not in panel["targets"][0]["rawSql"]


@each_dashboard
def test_all_charts_share_one_step_and_time_zone(dashboard):
    assert dashboard["timezone"] == "utc"
    queries = (panel["targets"][0] for panel in panels(dashboard))
    assert all("'$step'" in query["rawSql"] for query in queries if query["format"] == "time_series")


@each_dashboard
def test_only_work_is_green(dashboard):
    assert "green" not in json.dumps(dashboard)
    for panel in panels(dashboard):
        defaults = panel["fieldConfig"]["defaults"]
        if defaults["color"]["mode"] == "thresholds":  # Without thresholds of its own, Grafana starts from green.
            assert defaults["thresholds"]["steps"][0]["color"] != COLOURS["working"]


@each_dashboard
def test_every_variable_that_is_used_exists(dashboard):
    assert set(re.findall(r"\$\{?(\w+)", json.dumps(dashboard))) <= variables(dashboard) | BUILT_IN


@each_dashboard
def test_each_link_leads_somewhere_and_takes_the_range_and_data_source_along(dashboard):
    assert all(link["keepTime"] for link in dashboard["links"])
    links = [(link["url"], "") for link in dashboard["links"]]
    for panel in panels(dashboard):
        lists = [
            panel["fieldConfig"]["defaults"].get("links", []),
            *(value for name, value in properties(panel) if name == "links"),
        ]
        for url in (link["url"] for each in lists for link in each if link["url"].startswith("/")):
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
