"""What Fleet, the lists, Incident and Monitoring show of a simulated cluster with planted faults."""

import pytest

from tests.dashboards import seeded
from tests.dashboards.reading import CALM, CONGESTED, columns, panel, titled
from tests.dashboards.seeded import BEGAN, ENDED

pytestmark = pytest.mark.slow


def test_fleet_ranks_open_incidents_by_gpus_and_counts_what_is_silent(shown):
    incidents = titled(shown["fleet"], "Incidents")
    assert columns(incidents[:2], "Status", "Cause", "GPUs", "Jobs") == [
        ("ongoing", "storage", 32, seeded.STORAGE_JOB),
        ("ongoing", "hardware", 8, seeded.CRASHED_JOB),
    ]
    assert ("network", 64) in columns([row for row in incidents if row["Status"] != "ongoing"], "Cause", "GPUs")
    ongoing = [row for row in incidents if row["Status"] == "ongoing"]
    assert columns(ongoing[-1:], "Severity", "Jobs") == [("chronic", seeded.CHRONIC_JOB)]
    [trouble] = titled(shown["fleet"], "Trouble")
    assert (trouble["Open incidents"], trouble["Chronic notices"]) == (len(ongoing) - 1, 1)
    assert (trouble["GPUs affected"], trouble["Nodes silent"]) == (40, 1)


def test_fleet_accounts_for_every_allocated_gpu_and_names_the_idle(shown):
    states, held = titled(shown["fleet"], "Allocated GPUs, by"), sum(len(gpus) for _, gpus in seeded.JOBS)
    for minute in range(BEGAN, ENDED, 60):
        assert sum(points.get(minute, 0) for points in states.values()) == pytest.approx(held + 8 * (minute == CALM))
    assert states["network"][CONGESTED] > 20
    [now] = titled(shown["fleet"], "Allocated GPU time")
    assert (now["GPUs allocated"], now["Idle or starting"]) == (held, pytest.approx(100 * 40 / held, abs=0.3))
    [idle] = titled(shown["fleet"], "Allocated GPUs that do nothing")
    assert (idle["Job"], idle["State"], idle["Owner"], idle["GPUs"]) == (seeded.IDLE_JOB, "idle", "user4", 40)
    assert (idle["Since"].timestamp(), idle["GPU-hours"]) == pytest.approx((BEGAN + 300, 2), abs=2)


def test_fleet_counts_neither_underuse_nor_chronic_waiting_as_a_fault(connection, shown):
    [now] = titled(shown["fleet"], "Allocated GPU time")
    rows = connection.execute(
        f"FROM usage(to_timestamp({ENDED - 120}), to_timestamp({ENDED})) SELECT job, state, gpu_ms"
    ).fetchall()

    def percent(*wanted):
        return pytest.approx(
            100 * sum(ms for *key, ms in rows if tuple(key) in wanted) / sum(row[2] for row in rows), abs=0.06
        )

    assert now["Chronic waiting"] == percent((seeded.CHRONIC_JOB, "storage")) != 0
    assert now["Cluster faults"] == percent((seeded.STORAGE_JOB, "storage"), (seeded.CRASHED_JOB, "hardware"))
    assert now["Underused"] == percent(*((job, "underused") for job, *_ in rows)) != 0
    assert sum(list(now.values())[1:]) == pytest.approx(100, abs=0.4)
    assert titled(shown["fleet"], "Allocated GPUs, by").keys() >= {"storage", "storage (chronic)", "underused"}


def test_each_node_has_its_own_state_and_one_that_falls_silent_is_not_free(connection, shown):
    states = dict(columns(titled(shown["fleet"], "Nodes"), "Node", "State"))
    assert [states[f"gpu{at:02}"] for at in (1, 5, 17, 22, 24, 25, 26)] == [
        *("working", "storage", "idle", "hardware", "storage (chronic)", "underused", "free")
    ]
    assert states[seeded.SILENT_NODE] == "down"
    assert {row["State"] for row in panel(connection, "fleet", "Nodes", until=ENDED + 600)} == {"silent", "down"}


def test_the_list_of_jobs_ranks_and_searches_them(connection, shown):
    jobs = titled(shown["jobs"], "Jobs, by")
    assert len(jobs) == len(seeded.JOBS) + 1
    assert columns(jobs[:1], "Job", "Name", "GPUs") == [(seeded.IDLE_JOB, "forgotten", 40)]
    assert jobs[0]["Idle or starting"] == pytest.approx(100 * 180 / seeded.LASTS_S, abs=1)
    [found] = panel(connection, "jobs", "Jobs, by", search=" ADA'S ")
    assert (found["Job"], found["Working"], found["Unmeasured"]) == (seeded.UNSEEN_JOB, None, 100)
    assert (found["_from"], found["_to"]) == (f"{BEGAN}000", f"{BEGAN + 180}000")


def test_efficiency_agrees_with_the_documented_view(connection, shown):
    view = "SELECT job, sm_active_pct, tensor_work_pct FROM job_efficiency"
    expected = {job: pytest.approx(figures, abs=0.2) for job, *figures in connection.execute(view)}
    rows = titled(shown["jobs"], "Jobs that leave")
    assert {row["Job"]: [100 * row["SM activity"], 100 * row["Tensor work"]] for row in rows} == expected
    fleet = titled(shown["jobs"], "Efficiency of all")["Tensor work"]
    assert fleet[BEGAN + 420] < 0.8 * fleet[CALM]


def test_an_incident_names_its_part_jobs_and_nodes(shown):
    said = dict(columns(shown["incident"]["What happened"], "Question", "Answer"))
    assert said["Part at fault"] == f"mount {seeded.MOUNT}"
    assert columns(shown["incident"]["Jobs hit"], "Job") == [(seeded.STORAGE_JOB,)]
    assert columns(shown["incident"]["Nodes with the trouble"], "Node") == [(f"gpu0{at}",) for at in (5, 6, 7, 8)]
    assert columns(shown["incident"]["Has it happened before?"], "Incident") == [("earlier",)]
    assert columns(titled(shown["parts"], "Parts with repeated"), "Part", "Incidents") == [(seeded.MOUNT, 2)]
    assert titled(shown["incident"], "This incident")[0]["_page"].startswith(f"{seeded.PAGES}/incidents/")
    [progress] = shown["incident"]["Progress of the jobs hit"].values()
    assert progress[BEGAN + 400] < 0.6 < progress[BEGAN + 200]


def test_job_and_incident_offer_a_list_until_one_is_chosen(connection, shown):
    assert len(panel(connection, "job", "Runs")) == len(seeded.JOBS) + 1
    assert len(panel(connection, "incident", "This incident")) == len(titled(shown["incidents"], "Incidents:")) + 1
    assert titled(shown["incidents"], "Incidents that began")["network"] == {BEGAN + 120: 1}


def test_monitoring_names_the_silent_node_and_the_failing_source(shown):
    [coverage] = titled(shown["monitoring"], "Coverage")
    assert list(coverage.values()) == [28, 1, 216, 8, 0]
    assert columns(shown["monitoring"]["Silent nodes"], "Node", "Last heard") == [(seeded.SILENT_NODE, None)]
    [source] = titled(shown["monitoring"], "Sources")
    assert (source["Source"], source["Why"], source["Nodes"]) == ("tasks", "permission denied", "gpu02")
