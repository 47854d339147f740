"""Every query of every dashboard, over the real SQL port, against a simulated cluster with planted faults."""

from datetime import UTC, datetime

import psycopg
import pytest

from stallscope_correlator.app.replay import EXAMPLE, replay
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.store.writer import open_store
from tests.dashboards import drawing, seeded
from tests.dashboards.grafana import DASHBOARDS, View, ask, shaped
from tests.dashboards.seeded import BEGAN, ENDED
from tests.support.postgres import sql_port

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dashboards")]
DAY = 86_400
CONGESTED, CALM = BEGAN + 180, BEGAN + 60


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    seeded.seed(folder := tmp_path_factory.mktemp("seeded"))
    with sql_port(folder) as url, psycopg.connect(url, autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="module")
def shown(connection):
    return {view.name: view.load(connection) for view in seeded.views(connection)}


def panel(connection, name, title, since=BEGAN, until=ENDED, **values):
    [(sql, shape)] = [query for own, *query in View(name, since, until, values).queries() if own.startswith(title)]
    return shaped(shape, *ask(connection, sql, title))


def titled(results, start):
    [result] = [result for title, result in results.items() if title.startswith(start)]
    return result


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def highest(series, moment):
    return max(series, key=lambda name: series[name].get(moment) or 0)


def test_every_panel_has_something_to_draw_and_to_set_the_look_of(connection, shown):
    empty = [title for results in shown.values() for title, result in results.items() if not result]
    assert empty == ["Removed by retention", "Paused by the switch: the six worst nodes"]
    for view in seeded.views(connection):
        assert "SIMULATED DATA" in drawing.page(view, shown[view.name])
        for each in view.dashboard["panels"]:
            if result := shown[view.name][each["title"]]:
                named = {override["matcher"]["options"] for override in each["fieldConfig"]["overrides"]}
                assert isinstance(result, dict) or named - {"/.*/"} <= result[0].keys(), each["title"]


def test_fleet_ranks_open_incidents_by_gpus_and_counts_what_is_silent(shown):
    incidents = titled(shown["fleet"], "Incidents")
    assert columns(incidents[:2], "Status", "Cause", "GPUs", "Jobs") == [
        ("ongoing", "storage", 32, seeded.STORAGE_JOB),
        ("ongoing", "hardware", 8, seeded.CRASHED_JOB),
    ]
    assert ("network", 64) in columns([row for row in incidents if row["Status"] != "ongoing"], "Cause", "GPUs")
    [trouble] = shown["fleet"]["Trouble"]
    assert trouble["Open incidents"] == [row["Status"] for row in incidents].count("ongoing")
    assert (trouble["GPUs affected"], trouble["Nodes silent"]) == (40, 1)


def test_fleet_accounts_for_every_allocated_gpu_and_names_the_idle(shown):
    states, held = titled(shown["fleet"], "Allocated GPUs, by"), sum(len(gpus) for _, gpus in seeded.JOBS)
    for minute in range(BEGAN, ENDED, 60):
        assert sum(points.get(minute, 0) for points in states.values()) == pytest.approx(held + 8 * (minute == CALM))
    assert states["network"][CONGESTED] > 20
    [now] = titled(shown["fleet"], "Allocated GPU time")
    assert (now["GPUs allocated"], now["Idle or starting"]) == (held, round(100 * 40 / held, 1))
    [idle] = titled(shown["fleet"], "Allocated GPUs that do nothing")
    assert (idle["Job"], idle["State"], idle["Owner"], idle["GPUs"]) == (seeded.IDLE_JOB, "idle", "user4", 40)
    assert (idle["Since"].timestamp(), idle["GPU-hours"]) == pytest.approx((BEGAN + 300, 2), abs=2)


def test_an_incident_names_its_part_jobs_and_nodes(shown):
    said = dict(columns(shown["incident"]["What happened"], "Question", "Answer"))
    assert said["Part at fault"] == f"mount {seeded.MOUNT}"
    assert columns(shown["incident"]["Jobs hit"], "Job") == [(seeded.STORAGE_JOB,)]
    assert columns(shown["incident"]["Nodes with the trouble"], "Node") == [(f"gpu0{at}",) for at in (5, 6, 7, 8)]
    assert columns(shown["incident"]["Has it happened before?"], "Incident") == [("earlier",)]
    assert columns(titled(shown["parts"], "Parts with repeated"), "Part", "Incidents") == [(seeded.MOUNT, 2)]
    [progress] = shown["incident"]["Progress of the jobs hit"].values()
    assert progress[BEGAN + 400] < 0.6 < progress[BEGAN + 200]


def test_a_job_shows_its_stall_in_each_layer(shown):
    job = shown["job"]
    [region] = job["annotation Stalls"]
    assert region["tags"] == "network"
    assert [region[end].timestamp() - BEGAN for end in ("time", "timeend")] == pytest.approx([120, 240], abs=5)
    assert [list(COLOURS)[job["State"]["State"][at] - 1] for at in (CALM, CONGESTED)] == ["working", "network"]
    work, congestion = job["GPU work"], job["Network: congestion"]["Worst port"]
    assert work["Work"][CONGESTED] < 0.7 * work["Work"][CALM]
    assert work["Utilisation"][CONGESTED] > 0.95
    assert congestion[CONGESTED] > 10 * congestion[CALM]
    assert titled(job, "Throughput")["tokens/s"][CALM] == 500
    assert len(titled(job, "Ranks")) == 64


@pytest.mark.parametrize(
    ("job", "begins", "names"),
    [
        (seeded.NETWORK_JOB, "The cluster slowed job", seeded.LEAF),
        (seeded.IDLE_JOB, "Job 1003 lost time mostly to its own", "to idle"),
        (seeded.HEALTHY_JOB, "Nothing was seen to slow", "was not measured"),
        (seeded.UNSEEN_JOB, "Too little of job lab/ada's was measured", "100.0% of its time was not measured"),
    ],
)
def test_the_verdict_says_whose_fault_it_was(connection, job, begins, names):
    [(verdict,)] = columns(panel(connection, "job", "Verdict", job=job), "Text to paste back")
    assert verdict.startswith(begins)
    assert names in verdict


def test_ranks_put_the_hot_gpu_first_and_leave_out_a_neighbours(connection):
    assert columns(panel(connection, "job", "Ranks", job=seeded.HOT_JOB), "Node", "GPU")[0] == (seeded.HOT_NODE, 3)
    shared = panel(connection, "job", "Ranks", job=seeded.HEALTHY_JOB)
    assert sorted(columns(shared, "Node", "GPU")) == [("gpu23", 0), ("gpu23", 1)]


def test_a_node_shows_its_odd_gpu_and_that_the_repair_worked(shown):
    node = shown["node"]
    assert [row["GPU"] for row in titled(node, "GPUs against") if row["Above peers"] > 5 < row["Below peers"]] == [3]
    assert highest(node["GPU temperature"], CONGESTED) == "GPU 3"
    [repair] = [row for row in titled(node, "Did the repair") if row["Device"] == "GPU 3"]
    assert repair["°C after"] < repair["°C before"] - 10
    assert repair["Load since"] == "3 min"
    assert (seeded.HOT_NODE, "sm_clock_mhz") in columns(titled(shown["parts"], "Worse than"), "Node", "Measure")


def test_an_idle_node_proves_no_repair_and_an_unreadable_time_shows_none(connection):
    rows = panel(connection, "node", "Did the repair", node="gpu17", repaired="2026-09-21T16:20+02:00")
    assert {row["Load since"] for row in rows} == {"none: proves nothing"}
    assert panel(connection, "node", "Did the repair", node="gpu17", repaired="Tuesday") == []


def test_an_event_comes_with_what_a_vendor_asks_for_whatever_the_nodes_domain(connection):
    events = panel(connection, "node", "Events", node=f"{seeded.CRASHED_NODE.upper()}.example.org")
    [xid] = [row for row in events if row["Kind"] == "xid 48"]
    assert (xid["Serial"], xid["UUID"]) == ("0000000000173", seeded.plan().cluster.names["gpu"][173])
    assert xid["Time"].timestamp() == pytest.approx(BEGAN + 380, abs=3)


def test_network_points_at_the_congested_leaf_and_its_rail(connection, shown):
    network = shown["network"]
    assert columns(network["Jobs hit"], "Job", "At fault") == [(seeded.NETWORK_JOB, seeded.LEAF)]
    assert highest(titled(network, "Congestion"), CONGESTED) == seeded.LEAF
    assert highest(titled(network, "Fullest port"), CONGESTED) == seeded.LEAF
    assert len(titled(network, "Congestion")) == 7
    without_errors = [row for row in titled(network, "Node ports") if not row["Link errors"]]
    assert set(columns(without_errors[:4], "Leaf", "Rail")) == {(seeded.LEAF, "rail02")}
    assert highest(panel(connection, "network", "Congestion", by="rail"), CONGESTED) == "congestion: rail02"


def test_storage_points_at_the_slow_mount(shown):
    storage, slowed = shown["storage"], BEGAN + 360
    assert columns(storage["Jobs hit"], "Job", "At fault") == [(seeded.STORAGE_JOB, seeded.MOUNT)]
    assert highest(titled(storage, "Latency"), slowed) == storage["Mounts"][0]["Mount"] == seeded.MOUNT
    fed = titled(storage, "Feed rate")[seeded.MOUNT]
    assert fed[slowed] < fed[CALM] / 2
    assert fed[CALM] == pytest.approx(200 * 2**20, rel=0.2)


def test_power_shows_the_hot_rack_the_throttled_gpu_and_the_load_after_a_failure(shown):
    power = shown["power"]
    assert columns(power["Jobs hit"], "Job", "Cause", "At fault") == [(seeded.HOT_JOB, "thermal", seeded.HOT_NODE)]
    assert highest(titled(power, "Air at"), BEGAN + 360) == seeded.RACK
    assert titled(power, "Coolant loops")[0]["Status"] == "critical"
    assert [power["Throttled GPUs"]["thermal"][at] for at in (CALM, CONGESTED)] == pytest.approx([0, 1], abs=0.2)
    for rack in titled(power, "Racks"):
        assert rack["Rating"] == 38_000
        assert rack["If one feed fails"] == pytest.approx(rack["Peak"] / 19_000, abs=0.01)


def test_capacity_agrees_with_the_documented_views(connection, shown):
    def totals(title):
        return {name: sum(points.values()) for name, points in titled(shown["capacity"], title).items()}

    span = f"to_timestamp({BEGAN}), to_timestamp({ENDED})"
    by_state = dict(connection.execute(f"SELECT state, sum(gpu_ms)::DOUBLE / 3.6e6 FROM usage({span}) GROUP BY state"))
    assert totals("Allocated") == pytest.approx(by_state)
    assert totals("Installed")["allocated"] == pytest.approx(sum(by_state.values()))
    assert sum(totals("Installed").values()) == pytest.approx(25 * 8 * seeded.LASTS_S / 3600)
    assert totals("GPU-hours lost").keys() == {"network", "storage", "thermal", "idle", "hardware"}
    measured = [row for row in shown["capacity"]["Teams"] if row["Unmeasured"] < 100]
    assert max(measured, key=lambda row: row["Idle"])["Team"] == "platform"
    assert {row["Working"] for row in shown["capacity"]["Teams"] if row not in measured} == {None}
    assert columns(titled(shown["capacity"], "Queue waits, by"), "Size", "Jobs", "Median", "Waiting") == [
        ("2-8 GPUs", 2, 50, 1)
    ]


def test_monitoring_names_the_silent_node_and_the_failing_source(shown):
    [coverage] = titled(shown["monitoring"], "Coverage")
    assert list(coverage.values()) == [26, 1, 200, 8, 0]
    assert columns(shown["monitoring"]["Silent nodes"], "Node", "Last heard") == [(seeded.SILENT_NODE, None)]
    [source] = titled(shown["monitoring"], "Sources")
    assert (source["Source"], source["Why"], source["Nodes"]) == ("tasks", "permission denied", "gpu02")


def test_names_with_a_quote_are_offered_and_narrow_each_dashboard_over_30_days(connection, shown):
    chosen = {"leaf": [seeded.LEAF], "mount": [seeded.MOUNT], "rack": [seeded.RACK], "team": [seeded.TEAM, "vision"]}
    for name, variable in {"network": "leaf", "storage": "mount", "power": "rack", "capacity": "team"}.items():
        assert {*chosen[variable]} <= {row["__value"] for row in shown[name][f"variable {variable}"]}
    values = chosen | {"job": seeded.UNSEEN_JOB, "node": seeded.SILENT_NODE, "incident": "it's", "repaired": "it's"}
    found = {name: View(name, ENDED - 30 * DAY + 0.123, ENDED, values).load(connection) for name in DASHBOARDS}
    assert titled(found["network"], "Congestion").keys() == {seeded.LEAF}
    assert titled(found["storage"], "Latency").keys() == {seeded.MOUNT}
    assert titled(found["power"], "Load if").keys() == {seeded.RACK}
    assert columns(found["capacity"]["Teams"], "Team") == [("vision",), (seeded.TEAM,)]
    assert columns(found["node"]["This node"], "Name", "Agent") == [(seeded.SILENT_NODE, "silent")]
    assert len(titled(found["fleet"], "Incidents")) == len(titled(shown["fleet"], "Incidents")) + 1


def test_a_range_without_data_draws_nothing_and_shows_nothing_as_healthy(connection):
    for view in seeded.views(connection, ENDED + DAY, ENDED + DAY + 3600):
        found = view.load(connection)
        assert "No agent has reported since 2026-09-21" in found[""][0]["Data"]
        charts = [each["title"] for each in view.dashboard["panels"] if each["type"] not in ("stat", "table")]
        assert [title for title in charts if found[title]] == []
        if view.name == "fleet":
            assert found["Trouble"][0]["Nodes silent"] == found["Trouble"][0]["Nodes expected"]
            assert set(titled(found, "Allocated GPU time")[0].values()) == {None}


def test_day_one_says_why_it_is_empty_and_a_replay_needs_no_scheduler_topology_or_roll_up(tmp_path):
    with open_store(tmp_path):
        pass
    with sql_port(tmp_path) as url, psycopg.connect(url, autocommit=True) as connection:
        for name in DASHBOARDS:
            found = View(name, BEGAN, ENDED).load(connection)
            assert found[""][0]["Data"].startswith("No agent has reported yet")
            assert set(found.get("Trouble", [{"": None}])[0].values()) == {None}

        replay([EXAMPLE], tmp_path, startup_grace_s=600)
        [(since, until)] = connection.execute("SELECT epoch(min(time)), epoch(max(time)) FROM gpu").fetchall()
        expected = "SELECT reporting FROM _expected(to_timestamp({}))"
        assert [connection.execute(expected.format(at)).fetchone() for at in (since - 600, until)] == [
            (False,),
            (True,),
        ]
        job = View("job", since, until, {"job": "4104"}).load(connection)
        assert job[""][0]["Data"] == f"The newest data is from {datetime.fromtimestamp(until, UTC):%F %T} UTC."
        assert "to network" in job["Verdict"][0]["Text to paste back"]
        assert job["GPU work"]["Work"]
