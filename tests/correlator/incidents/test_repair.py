"""Silences, the advice as a node is repaired, and the health check."""

import pytest
from msgspec.structs import replace

from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.common.records.responses import Silence
from stallscope_correlator.common.records.risks import Risk
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents import responses
from stallscope_correlator.incidents.alerts import details, message
from stallscope_correlator.incidents.health import FleetHealth
from stallscope_correlator.store.writer import open_store
from tests.support.incidents import Site, T

NODES = [f"n{number}" for number in range(1, 41)]
HOT = {"cause": "thermal", "part_kind": "gpu", "part": "G"}


def listed(node, state, start, end=None, reason=None):
    return NodeState(cluster="c", node=node, state=state, reason=reason, start_time=T + start, end_time=end and T + end)


def xid(node="n1", start=0, **changes):
    given = {"kind": "gpu_fault", "part_kind": "gpu", "severity": "critical", "owner": "hardware"} | changes
    return Risk(part=f"G-{node}", node=node, summary="xid 48", evidence=[], start_time=T + start, **given)


@pytest.fixture
def site(tmp_path):
    with open_store(tmp_path) as store:
        made = Site(store)
        made.put(ClusterState(cluster="c", scheduler="slurm", status="ok", start_time=T))
        made.put(*(listed(node, "available", -99) for node in NODES))
        yield made


def told(site):
    return dict(message.lines(details.load(site.store.snapshot(), site.incidents[0].id, CorrelatorSettings())))


def failing(site, **settings):
    fleet = FleetHealth(site.store.snapshot(), AlertSettings(**settings))
    return [node for node in NODES if not fleet.of(node).healthy]


@pytest.mark.parametrize(
    ("target", "is_silenced"),
    [
        (("job", "7", "c"), True),
        (("job", "7", "d"), False),
        (("gpu", "G"), True),
        (("node", "n1"), True),
        (("node", "n2"), False),
    ],
)
def test_a_silence_ends_the_alert_until_it_runs_out(site, target, is_silenced):
    site.stalled(0, 30, **HOT)
    site.step(30)
    site.put(
        Silence(
            **dict(zip(("kind", "name", "cluster"), target, strict=False)), who="x", start_time=T + 35, end_time=T + 60
        )
    )
    sent = []
    for now in (40, 50, 60):
        site.stalled(0, now, **HOT)
        sent.append(([status for status, _ in site.step(now)], site.incidents[0].held))

    assert sent == (
        [(["resolved"], "silenced"), ([], "silenced"), (["firing"], None)] if is_silenced else [([], None)] * 3
    )


def test_a_silence_on_one_job_hides_no_outage_of_others(site):
    site.put(Silence(kind="job", name="7", cluster="c", who="x", start_time=T, end_time=T + 999))
    site.stalled(0, 60)
    assert site.step(60) == []
    site.stalled(0, 65, job="8", beside=True)
    assert site.step(65) == [("firing", "storage")]


def test_the_advice_and_the_check_follow_a_node_through_its_repair_and_a_relapse(site):
    site.put(xid())
    site.step(5)
    assert ("State=DRAIN" in told(site)["Run"], failing(site)) == (True, ["n1"])

    site.put(listed("n1", "available", -99, 60), listed("n1", "drained", 60, 90), listed("n1", "down", 90))
    said = told(site)
    assert said["Node"].startswith("n1 is down since 2026-09-21 14:14:20")
    assert ("Run" in said, said["After the repair"].endswith("RESUME"), failing(site)) == (False, True, ["n1"])

    site.put(listed("n1", "down", 90, 100), listed("n1", "available", 100))
    states = ["idle", *["working"] * 5]
    minutes = [{"time": T + 100 + 60 * n, "settled": T + 500, "state": state} for n, state in enumerate(states)]
    site.append("ledger", [each | {"node": node, "gpu_ms": 1} for each in minutes for node in ("n1.lan", "n2")])
    assert ("5 of 30 healthy minutes" in told(site)["Node"], "Run" in told(site), failing(site)) == (True, False, [])

    site.stalled(600, 630, **HOT | {"cause": "hardware", "part": "G-n1"})
    assert ("State=DRAIN" in told(site)["Run"], failing(site)) == (True, ["n1"])


@pytest.mark.parametrize(
    ("stall", "fails"),
    [
        (HOT, True),
        (HOT | {"confidence": 0.7}, False),
        (HOT | {"part_kind": "rack"}, False),
        (HOT | {"cause": "straggler"}, False),
        ({"cause": "network", "part_kind": "port", "part": "n1/mlx5_0"}, False),
    ],
)
def test_only_a_confident_fault_of_the_nodes_own_hardware_fails_it(site, stall, fails):
    site.stalled(0, 60, **stall)
    site.step(60)
    assert (len(site.incidents), failing(site)) == (1, ["n1"] * fails)


def test_neither_a_warning_nor_a_verdict_that_was_marked_wrong_fails_a_node(site):
    site.put(xid(), xid("n2", 200, kind="corrected_errors", severity="warning"))
    site.step(300)
    [first] = (each for each in site.incidents if each.nodes == ["n1"])
    assert (len(site.incidents), failing(site)) == (2, ["n1"])
    site.put(responses.note(first.id, responses.NoteRequest("wrong", true_cause="none"), "x", T + 300))
    assert failing(site) == []


def test_no_more_than_the_share_fails_and_nodes_that_it_drained_still_count(site):
    for number, node in enumerate(NODES[:4]):
        site.put(xid(node, 100 * number))
        site.step(100 * number + 5, NODES)
    assert (failing(site), failing(site, health_check_max_pct=0)) == (["n1", "n2"], [])

    site.put(listed("n1", "available", -99, 320), listed("n1", "drained", 320, reason="stallscope 1: xid 48"))
    site.put(replace(xid(), end_time=T + 330))
    site.step(335, NODES)
    assert failing(site) == ["n2"]


def test_an_incident_that_ended_with_its_job_tells_of_its_nodes_repair(site):
    site.stalled(0, 60, ongoing=False, **HOT)
    site.step(60)
    site.put(Job(cluster="c", job="7", attempt=T, state="node_fail", start_time=T, end_time=T + 60))
    site.step(300)

    def headline():
        return details.load(site.store.snapshot(), site.incidents[-1].id, CorrelatorSettings()).headline

    assert "no recovery was measured" in headline()
    site.put(listed("n1", "available", -99, 60), listed("n1", "drained", 60, 400), listed("n1", "available", 400))
    assert "its node is back in service" in headline()
    worked = {"settled": T + 2400, "state": "working", "node": "n1", "gpu_ms": 1}
    site.append("ledger", [worked | {"time": T + 400 + 60 * n} for n in range(30)])
    assert "its node is repaired" in headline()


def test_nobody_is_told_to_restart_a_hung_job_that_has_ended(site):
    site.stalled(0, 200, ongoing=False, cause="hang", part_kind=None, part=None)
    site.step(200)
    assert "stack" in told(site)["Action"]
    site.put(Job(cluster="c", job="7", attempt=T, state="failed", start_time=T, end_time=T + 200))
    site.step(500)
    assert ("stack" in told(site)["Action"], "timeout" in told(site)["Action"]) == (False, True)
