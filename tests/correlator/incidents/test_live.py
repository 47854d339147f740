"""From what is stored to incidents, in a running correlator and over history."""

import msgspec
import pytest

from stallscope_correlator import incidents
from stallscope_correlator.common.records.clusters import NodeState, Reservation
from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.common.records.risks import Risk
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.incidents import state
from stallscope_correlator.store.writer import open_store
from tests.support.incidents import Site, T

NODES = [f"n{number}.example.org" for number in range(1, 5)]
FIRING, RESOLVED = [("firing", "storage")], [("resolved", "storage")]
LOST = Risk(
    kind="gpu_lost",
    part_kind="gpu",
    part="G",
    node="n1",
    severity="critical",
    owner="hardware",
    summary="lost",
    evidence=[],
    start_time=T,
)


@pytest.fixture
def site(tmp_path):
    with open_store(tmp_path) as store:
        yield Site(store)


@pytest.fixture
def paged(site):
    site.stalled(0, 30)
    assert site.step(30) == FIRING
    site.stalled(0, 60, ongoing=False)
    return site


def test_only_healthy_seconds_after_the_wait_are_a_recovery_however_late_they_come(paged):
    paged.worked(100)
    paged.worked(190, "hang")
    assert paged.step(200) == paged.step(700) == paged.step(1500) == []
    paged.worked(1990)
    assert paged.step(2000) == RESOLVED
    assert [each.phase for each in paged.incidents] == ["recovered"]


def test_a_job_that_goes_back_to_its_own_way_of_waiting_has_recovered(paged):
    paged.worked(185, "underused")
    assert (paged.step(190), paged.incidents[0].phase) == (RESOLVED, "recovered")


def test_a_chronic_stall_is_a_notice_for_its_owner_and_blames_no_part(site):
    site.put(Job(cluster="c", job="7", attempt=T, state="running", owner="ada"))
    site.stalled(0, 290, chronic=True)
    assert site.step(290) == []
    site.stalled(0, 9000, chronic=True, gpus=512, lost_gpu_seconds=4e6)
    site.step(9000)
    [sent] = site.notifications
    assert (sent.severity, sent.owner, sent.user, sent.part, sent.node) == ("notice", "user", "ada", None, None)


@pytest.mark.parametrize(("other", "resolves"), [("working", True), ("hang", False)])
def test_a_job_that_stays_hung_hides_no_later_outage_once_another_has_recovered(paged, other, resolves):
    paged.stalled(0, 60, ongoing=False, job="8", beside=True)
    for second in (60, 180):
        paged.worked(second, "hang")
        paged.worked(second, other, job="8")
    assert paged.step(190) == RESOLVED * resolves
    paged.stalled(5000, 5040, job="9")
    assert paged.step(5040) == FIRING * resolves


@pytest.mark.parametrize("part", [{}, {"part_kind": "node", "part": "n1"}])
@pytest.mark.parametrize(("later", "sent"), [("idle", RESOLVED), ("storage", []), ("unmeasured", [])])
def test_a_lone_job_is_relieved_by_the_whole_wait_in_another_state(site, part, later, sent):
    site.stalled(0, 60, ongoing=False, **part)
    assert site.step(60) == FIRING
    site.worked(100, "idle")
    site.worked(219, "idle")
    assert site.step(219) == []
    site.worked(220, later)
    assert site.step(225) == sent


def test_the_end_of_its_job_ends_an_incident_but_is_not_called_a_recovery(paged):
    paged.put(Job(cluster="c", job="7", attempt=T, state="failed", start_time=T, end_time=T + 61))
    assert (paged.step(180), paged.incidents[0].phase) == (RESOLVED, "jobs_ended")


@pytest.mark.parametrize(("heard", "phase"), [(["n1"], "jobs_ended"), ([], "unseen")])
def test_a_job_without_a_scheduler_has_ended_only_if_its_node_still_reports(site, heard, phase):
    site.stalled(0, 30, ongoing=False, cluster=None, attempt=None)
    site.step(30)
    site.step(300, heard)
    assert site.incidents[0].phase == phase


@pytest.mark.parametrize("damaged", [False, True])
def test_a_restart_pages_nobody_again(paged, damaged):
    if damaged:
        (paged.store.folder / state.NAME).write_bytes(b"?")
    paged.restart(70)
    paged.worked(185)
    paged.step(70)
    paged.step(190)
    assert [(each.status, each.cause) for each in paged.notifications] == FIRING + RESOLVED
    assert len({each.incident for each in paged.notifications}) == len(paged.incidents) == 1


def test_a_crash_between_saving_and_storing_loses_and_doubles_nothing(site):
    def crash():
        with site.store.change() as change:
            site.tracker.advance(change, T + 30)
            raise OSError

    site.stalled(0, 30)
    with pytest.raises(OSError):  # noqa: PT011
        crash()
    site.restart(40)
    site.step(40)
    assert [(each.start_time, each.incident) for each in site.notifications] == [(T + 30, site.incidents[0].id)]


def test_a_risk_whose_end_is_dated_long_back_has_recovered(site):
    site.put(LOST)
    assert site.step(5) + site.step(1000) == [("firing", "hardware")]
    site.put(msgspec.structs.replace(LOST, end_time=T + 50))
    assert (site.step(1900), site.incidents[0].phase) == ([("resolved", "hardware")], "recovered")


def test_one_that_is_closed_by_hand_resolves_and_stays_closed(site):
    site.put(LOST)
    site.step(5)
    site.put(msgspec.structs.replace(site.incidents[0], phase="closed", end_time=T + 8))
    assert site.step(10) + site.step(20) + site.step(5000) == [("resolved", "hardware")]


@pytest.mark.parametrize(
    ("record", "held"),
    [
        (NodeState(cluster="c", node="N1.example.org", state="drained", start_time=T - 9), "drained"),
        (Reservation(cluster="c", name="r", nodes=["n1"], maintenance=True, start_time=T, end_time=T + 99), "planned"),
        (Reservation(cluster="c", name="r", nodes=["n1"], maintenance=False, start_time=T, end_time=T + 99), None),
    ],
)
def test_the_scheduler_can_hold_an_incident(site, record, held):
    site.put(LOST, record)
    assert (len(site.step(5)), site.incidents[0].held) == (0 if held else 1, held)


def test_a_rack_that_falls_silent_is_one_incident_until_all_of_it_is_back(site):
    site.put(*(Wiring(node=node.split(".")[0], kind="rack", part="r1", start_time=T) for node in NODES[:3]))
    site.append("gpu_info", [{"time": T, "node": node, "gpu": f"{node}{n}"} for node in NODES for n in range(8)])
    assert site.step(0, NODES) == site.step(85, NODES[3:]) == []
    assert site.step(90, NODES[3:]) == [("firing", "unmeasured")]
    [incident] = site.incidents
    assert (incident.owner, incident.part, incident.gpus, incident.nodes) == ("operations", "r1", 24, NODES[:3])
    assert [site.step(now, NODES[1:]) for now in (200, 400, 1200)] == [[]] * 3
    assert site.step(1205, NODES) + site.step(1300, NODES) == []
    assert site.step(1330, NODES) == [("resolved", "unmeasured")]


@pytest.mark.parametrize(
    ("states", "pages"),
    [([("down", 45, None)], 1), ([("down", -300, None)], 0), ([("drained", -9, T + 45), ("down", 45, None)], 0)],
)
def test_dead_nodes_do_not_excuse_themselves_by_being_down(site, states, pages):
    site.step(0, NODES)
    for name, start, end in states:
        site.put(*(NodeState(cluster="c", node=n, state=name, start_time=T + start, end_time=end) for n in NODES))
    assert site.step(90, []) + site.step(9000, []) + site.step(9005, []) == [("firing", "unmeasured")] * pages


def test_agents_have_time_to_find_a_correlator_that_was_down(site):
    site.step(0, NODES)
    site.restart(3000)
    assert site.step(3000, []) + site.step(3060, NODES[1:]) == []
    assert site.step(3090, NODES[1:]) == [("firing", "unmeasured")]
    assert site.incidents[0].nodes == NODES[:1]


@pytest.mark.parametrize(("other", "pages"), [("absent", 1), ("ok", 0)])
def test_an_agent_that_can_read_no_gpu_is_a_loss_of_telemetry(site, other, pages):
    health = [("nvidia", "failing", "driver mismatch"), ("dcgm", other, None)]
    names = "time", "node", "source", "status", "detail"
    site.append("source_health", [dict(zip(names, (T + t, "n1", *h), strict=True)) for t in (0, 90) for h in health])
    site.step(100)
    assert [each.evidence for each in site.incidents] == [["nvidia: driver mismatch"]] * pages


def test_history_gives_the_same_incident_once_and_marks_it_as_past(site):
    site.stalled(0, 60, ongoing=False)
    site.worked(180)
    for until in (40, 300, 300, 900):
        incidents.update(site.store, T + until)
    assert [(each.start_time - T, each.status, each.live) for each in site.notifications] == [
        (20, "firing", False),
        (180, "resolved", False),
    ]
    assert [(each.phase, each.lost_gpu_seconds) for each in site.incidents] == [("recovered", 432)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param({"id": "a"}, {"id": "a", "start": 45, "cause": "cpu", "part": None}, id="by its id"),
        pytest.param({"id": "a", "cluster": None, "attempt": None}, {"id": "b"}, id="when its job gets its name"),
        pytest.param({}, {"id": "b"}, id="across an upgrade"),
    ],
)
def test_a_stall_that_analysis_rewrites_stays_in_its_incident(site, before, after):
    site.stalled(0, 30, **before)
    assert site.step(30) == FIRING
    site.stalled(**{"start": 0, "end": 90} | after)
    assert site.step(90) == []
    assert [(each.phase, each.seen_time) for each in site.incidents] == [("ongoing", T + 90)]
