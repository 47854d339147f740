"""Each panel's real results through Grafana's own library: for a faulty, a healthy, an empty and a failing case."""

from urllib.parse import parse_qs, urlsplit

import pytest

from stallscope_correlator.serving.reports.colours import COLOURS
from tests.dashboards import drawing, seeded
from tests.dashboards.display import displayed
from tests.dashboards.grafana import DASHBOARDS, panels
from tests.dashboards.reading import DAY, titled
from tests.dashboards.results import FAILED
from tests.dashboards.seeded import BEGAN, ENDED

pytestmark = pytest.mark.slow
PANELS = [(name, panel) for name, dashboard in DASHBOARDS.items() for panel in panels(dashboard)]
NO_DATA = "No data: the query failed"


@pytest.fixture(scope="module")
def cases(connection, faulty):
    """What is shown, by case, dashboard and title."""
    spans = {"healthy": (BEGAN + 60, BEGAN + 119), "empty": (ENDED + DAY, ENDED + DAY + 3600)}
    results = {
        case: {view.name: view.load(connection) for view in seeded.views(connection, *span)}
        for case, span in spans.items()
    }
    frames = {
        case: [found[name][panel["title"]].frame for name, panel in PANELS]
        for case, found in (results | {"faulty": faulty}).items()
    }
    frames["failing"] = [FAILED] * len(PANELS)
    shown = iter(
        displayed((panel, frame) for each in frames.values() for (_, panel), frame in zip(PANELS, each, strict=True))
    )
    return {
        case: {
            name: {panel["title"]: next(shown) for panel in panels(dashboard)} for name, dashboard in DASHBOARDS.items()
        }
        for case in frames
    }


def texts(shown):
    cells = shown.get("tiles") or [cell for field in shown.get("fields", []) for cell in field["cells"]]
    return [shown["message"]] if "message" in shown else [cell["text"] for cell in cells]


def without_data(case):
    return {title for found in case.values() for title, shown in found.items() if texts(shown)[0].startswith(NO_DATA)}


def field(shown, name):
    [found] = [each for each in shown["fields"] if each["name"] == name]
    return found


def opens(cell):
    """The dashboard and the parameters of its link."""
    [link] = map(urlsplit, cell["links"])
    return link.path.removeprefix("/d/stallscope-"), {name: value for name, [value] in parse_qs(link.query).items()}


def test_a_failed_query_never_reads_as_good_news(cases):
    for name, panel in PANELS:
        [said] = texts(cases["failing"][name][panel["title"]])
        assert said.startswith(NO_DATA)
        assert said == f"{NO_DATA}." or "POSITIONAL JOIN" not in panel["targets"][0]["rawSql"]


def test_grafana_complains_of_no_panels_data(cases):
    messages = {
        shown["message"]
        for case in cases.values()
        for found in case.values()
        for shown in found.values()
        if "message" in shown
    }
    assert [message for message in messages if not message.startswith(NO_DATA)] == []


def test_every_panel_shows_something_of_a_faulty_and_of_a_healthy_cluster(cases):
    rows = {each["title"]: each for each in DASHBOARDS["job"]["panels"]}
    # This job neither waits for sockets nor serves. `test_job` has jobs that do.
    of_other_jobs = {
        each["title"] for row in ("What it waits", "Throughput and") for each in titled(rows, row)["panels"]
    }
    not_simulated = {
        "Paused by the switch: the six worst nodes",
        "GPUs, rack power in kW, and storage bandwidth in GB/s",
    }
    assert without_data(cases["faulty"]) - of_other_jobs == not_simulated
    before_any = {"Under load, before and after", "Queue waits, by size and model", "Queue waits over time"}
    assert without_data(cases["healthy"]) - of_other_jobs == not_simulated | before_any


def test_good_news_is_a_row_of_the_result(cases):
    for name, title in ("job", "Stalls"), ("network", "Jobs hit"), ("power", "Jobs hit"):
        [said] = set(texts(cases["healthy"][name][title])) - {"-"}
        assert said.startswith("No stall")
        assert said not in texts(cases["faulty"][name][title])


def test_a_range_without_data_draws_nothing_and_shows_nothing_as_healthy(cases):
    empty = cases["empty"]
    assert {panel["title"] for _, panel in PANELS if panel["type"] not in ("stat", "table")} <= without_data(empty)
    assert all("No agent has reported since 2026-09-21" in texts(found[""])[0] for found in empty.values())
    for name, title in ("fleet", "Allocated GPU time"), ("job", "Its GPU time"), ("capacity", "Allocated GPU time"):
        assert set(texts(titled(empty[name], title))) == {"Unknown"}
    assert set(texts(titled(empty["network"], "What it cost"))) == {"Unknown"}
    assert set(texts(titled(empty["fleet"], "Racks"))) == {"silent", "down"}


def test_each_column_that_is_given_a_unit_or_link_exists(faulty):
    for name, panel in PANELS:
        named = {
            each["matcher"]["options"]
            for each in panel["fieldConfig"]["overrides"]
            if each["matcher"]["id"] == "byName"
        }
        if panel["type"] in ("stat", "table") and (rows := faulty[name][panel["title"]].rows):
            assert named <= rows[0].keys(), panel["title"]


def test_the_map_has_a_tile_for_each_rack_that_opens_its_worst_node(cases):
    tiles = {tile["title"]: tile for tile in titled(cases["faulty"]["fleet"], "Racks")["tiles"]}
    assert [tiles[rack]["text"] for rack in ("rack01", "rack02", seeded.RACK, "rack06")] == [
        "working",
        "storage",
        "idle",
        "hardware",
    ]
    assert tiles["rack06"]["colour"] == COLOURS["hardware"]
    assert opens(tiles["rack06"]) == ("node", {"var-node": seeded.CRASHED_NODE})


def test_a_cause_has_one_colour_in_charts_timelines_and_tables(cases):
    faulty = cases["faulty"]
    cells = field(faulty["job"]["State"], "State")["cells"] + field(faulty["job"]["Stalls"], "Cause")["cells"]
    assert {cell["colour"] for cell in cells if cell["text"] == "network"} == {COLOURS["network"]}
    bars = titled(faulty["fleet"], "Allocated GPUs, by")["fields"]
    assert all(each["colour"] == COLOURS[each["name"].removesuffix(" (chronic)")] for each in bars)


def test_the_heatmap_is_grey_where_gpus_are_alike(cases):
    cells = [cell for row in titled(cases["healthy"]["job"], "Each GPU's work")["fields"] for cell in row["cells"]]
    colours = [cell["colour"] for cell in cells if cell["text"] != "-"]
    assert colours.count("#8a8d9240") > 0.9 * len(colours) > 0


def test_a_device_has_one_colour_whatever_is_shown_beside_it(cases):
    charts = [
        titled(cases[case]["network"], title) for case in ("faulty", "healthy") for title in ("Congestion", "Traffic")
    ]
    colours = {(each["name"], each["colour"]) for chart in charts for each in chart["fields"]}
    assert len(colours) == len(dict(colours)) < sum(len(chart["fields"]) for chart in charts)


def test_links_carry_the_exact_name_and_the_rows_own_time_span(cases):
    faulty = cases["faulty"]
    [killed] = field(titled(faulty["capacity"], "Jobs that the"), "Job")["cells"]
    assert opens(killed) == ("job", {"var-job": seeded.UNSEEN_JOB, "from": f"{BEGAN}000", "to": f"{BEGAN + 180}000"})
    name, parameters = opens(field(titled(faulty["incidents"], "Incidents:"), "Incident")["cells"][0])
    assert (name, parameters["to"]) == ("incident", "now")
    assert int(parameters["from"]) / 1000 == pytest.approx(BEGAN + 240 - 300, abs=10)
    assert opens(field(faulty["network"]["Jobs hit"], "Job")["cells"][0])[1]["var-job"] == seeded.NETWORK_JOB
    [[page]] = (cell["links"] for cell in field(titled(faulty["incident"], "This incident"), "Page")["cells"])
    assert page == f"{seeded.PAGES}/incidents/{parameters['var-incident']}"


def test_a_click_on_a_chart_opens_the_device(cases):
    latency = field(titled(cases["faulty"]["storage"], "Latency"), seeded.MOUNT)
    assert opens(latency["cells"][0]) == ("storage", {"var-mount": seeded.MOUNT})
    for row in titled(cases["faulty"]["job"], "Each GPU's work")["fields"]:
        assert opens(row["cells"][0]) == ("node", {"var-node": row["name"].partition("/")[0]})
    assert field(titled(cases["faulty"]["storage"], "Local disks"), "median of all")["cells"][0]["links"] == []


def test_each_dashboard_can_be_sketched(connection, cases, faulty):
    for view in seeded.views(connection):
        assert "SIMULATED DATA" in drawing.page(view, faulty[view.name], cases["faulty"][view.name])[0]
