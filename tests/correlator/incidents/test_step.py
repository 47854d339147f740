"""When an incident opens, pages, changes and ends."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stallscope_correlator.incidents.suppression import Suppression
from tests.support.incidents import Script, T, risk, stall

LOST_GPU = risk("gpu_lost", "hardware", "hardware", 10, 400, "gpu GPU-1", ["n1"], ["node n1"])


def test_a_stall_pages_once_it_has_lasted_and_resolves_once_recovery_has():
    script = Script().run([stall(1, "storage", 10, 100, "mount m")])
    assert script.told == [(30, "firing", "warning", "storage"), (220, "resolved", "warning", "storage")]
    assert (script.only.phase, script.only.start_time, script.only.detected_time) == ("recovered", T + 10, T + 30)


@pytest.mark.parametrize(
    ("symptom", "limits"),
    [
        (stall(1, "storage", 10, 29), {}),
        (stall(1, "storage", 10, 500, loss=0.12), {}),
        (stall(1, "storage", 10, 100), {"min_duration_s": {"Storage": 95}}),
        (stall(1, "storage", 10, 100), {"min_loss_pct": {"storage": 90}}),
    ],
)
def test_what_is_too_short_or_too_slight_is_no_incident(symptom, limits):
    assert Script(**limits).run([symptom]).incidents == {}


def test_a_fault_that_comes_and_goes_for_an_hour_is_one_page_with_all_its_loss():
    script = Script().run([stall(1, "network", at, at + 10, "leaf l") for at in range(0, 3600, 60)], until=3900)
    assert [status for _, status, *_ in script.told] == ["firing", "resolved"]
    assert script.only.lost_gpu_seconds == 60 * 64
    assert max(len(tracked.symptoms) for tracked in script.tracked) < 20


def test_a_stall_that_only_goes_out_of_sight_never_resolves():
    script = Script().run([stall(1, "storage", 10, 100, recovers=False)], until=3000)
    assert (len(script.told), script.only.phase, script.only.end_time) == (1, "unseen", None)


def test_a_refined_incident_keeps_its_id_and_labels_and_pages_nobody_again():
    script = Script().run([stall(job, "unknown", 0, 300) for job in range(4)], until=150)
    script.run([stall(job, "network", 3, 300, f"port n{job}/p", [f"n{job}"]) for job in range(4)], until=200)
    script.run([stall(job, "network", 3, 300, "leaf l", [f"n{job}"]) for job in range(4)])
    assert [(each.status, each.cause, each.owner) for each in script.sent] == [
        ("firing", "unknown", "operations"),
        ("resolved", "unknown", "operations"),
    ]
    assert (script.only.cause, script.only.owner, script.only.part, script.only.jobs) == ("network", "fabric", "l", 4)


def test_a_job_that_its_scheduler_vouches_for_late_is_counted_once():
    script = Script().run([stall(1, "storage", 0, 100)], until=50)
    script.run([stall(1, "storage", 0, 100, cluster="c", attempt=5)], until=60)
    assert [(each.cluster, each.gpus) for each in script.tracked[0].jobs] == [(None, 0), ("c", 8)]
    assert (len(script.told), script.only.gpus) == (1, 8)


def test_a_stall_that_later_rows_disprove_is_withdrawn():
    script = Script().run([stall(1, "storage", 0, 100)], until=50).run([])
    assert (script.told[-1][:2], script.only.phase, script.only.lost_gpu_seconds) == ((175, "resolved"), "withdrawn", 0)


def test_a_ticket_that_grows_into_an_outage_is_sent_once_more_and_both_resolve():
    script = Script().run([stall(job, "storage", 100 * job, 1500, "mount m") for job in range(12)], until=1700)
    assert [each[:3] for each in script.told] == [
        (20, "firing", "warning"),
        (705, "firing", "critical"),
        (1620, "resolved", "warning"),
        (1620, "resolved", "critical"),
    ]


def test_small_jobs_that_are_a_cycle_ahead_of_an_outage_send_no_warning_of_their_own():
    stalls = [stall(job, "storage", 0 if job < 2 else 20, 100, "mount m") for job in range(40)]
    script = Script().run(stalls, until=100)
    assert [each[:3] for each in script.told] == [(25, "firing", "critical")]


@pytest.mark.parametrize(("part", "gpus"), [("mount m", 512), ("node n1", 8)])
def test_neither_a_critical_page_nor_a_warning_about_one_node_waits_for_other_jobs(part, gpus):
    assert Script().run([stall(1, "storage", 0, 100, part, gpus=gpus)], until=50).told[0][0] == 20


def test_a_risk_that_comes_to_stall_a_large_job_is_sent_again():
    warning = risk("link_errors", "network", "fabric", 0, 900, "port n1/p", ["n1"], critical=False)
    script = Script().run([warning, stall(1, "network", 500, 600, "port n1/p", ["n1"], gpus=2048)], until=700)
    assert [each[:3] for each in script.told] == [(60, "firing", "warning"), (505, "firing", "critical")]


def filling(critical=False, end=9000):
    return risk("filling_file_system", "storage", "storage", 0, end, "mount m", critical=critical)


def test_the_page_of_a_stall_resolves_although_its_risk_stays():
    script = Script().run([filling(), stall(1, "storage", 200, 230, "mount m", gpus=2048)])
    assert [each[:3] for each in script.told] == [
        (60, "firing", "warning"),
        (205, "firing", "critical"),
        (350, "resolved", "critical"),
    ]
    assert (script.only.severity, script.only.end_time) == ("warning", None)


@pytest.mark.parametrize("critical", [False, True])
def test_a_risk_that_has_outlived_a_stall_hides_no_later_outage(critical):
    outage = [stall(job, "storage", 1000, 1100, "mount m", gpus=32) for job in range(10)]
    script = Script().run([filling(critical), stall(1, "storage", 200, 230, "mount m", gpus=2048), *outage], until=1300)
    assert [each[:3] for each in script.told[-2:]] == [(1020, "firing", "critical"), (1220, "resolved", "critical")]
    assert [(each.jobs, each.phase) for each in script.incidents.values()] == [(1, "ongoing"), (10, "recovered")]


@pytest.mark.parametrize(("end", "later"), [(1900, []), (9000, [(2200, "firing", "warning")])])
def test_a_risk_that_was_paged_with_its_stall_is_sent_alone_only_if_it_does_not_clear(end, later):
    script = Script().run([filling(end=end), stall(1, "storage", 10, 100, "mount m", gpus=2048)], until=2300)
    assert [each[:3] for each in script.told] == [(30, "firing", "critical"), (220, "resolved", "critical"), *later]
    assert not script.only.held


@pytest.mark.parametrize(("length_s", "pages"), [(5, 1), (30, 2)])
def test_a_part_that_stays_at_risk_pages_again_for_a_stall_but_not_for_a_blip(length_s, pages):
    where = "port n1/p", ["n1"]
    errors = risk("link_errors", "network", "fabric", 0, 9000, *where, critical=False)
    script = Script().run(
        [errors, *(stall(1, "network", *span, *where, gpus=2048) for span in ((200, 230), (600, 600 + length_s)))]
    )
    assert [each[1] for each in script.told if each[2] == "critical"] == ["firing", "resolved"] * pages


def test_jobs_that_die_on_one_lost_gpu_in_turn_are_one_page():
    victims = [stall(job, "hardware", at, at + 30, "gpu GPU-1", ["n1"]) for job, at in enumerate((10, 250))]
    assert [status for _, status, *_ in Script().run([LOST_GPU, *victims]).told] == ["firing", "resolved"]


def test_a_hard_fault_pages_at_once():
    assert Script().run([LOST_GPU]).told[0] == (10, "firing", "critical", "hardware")


def test_a_job_still_hung_after_the_repair_becomes_its_users_own():
    script = Script().run([LOST_GPU, stall(1, "hang", 12, 2000, hosts=("n1", "n2"))])
    assert [each[1:] for each in script.told] == [
        ("firing", "critical", "hardware"),
        ("resolved", "critical", "hardware"),
        ("firing", "notice", "user"),
    ]


def test_two_incidents_that_come_to_name_one_part_go_on_as_the_first():
    script = Script().run([stall(n, "network", 100 * n, 500, f"port n{n}/p", [f"n{n}"]) for n in (0, 1)], until=200)
    first, second = script.run([stall(n, "network", 100 * n, 500, "leaf l") for n in (0, 1)]).incidents.values()
    assert (second.phase, second.merged_into, second.lost_gpu_seconds) == ("merged", first.id, 0)
    assert (first.phase, first.jobs, [status for _, status, *_ in script.told].count("firing")) == ("recovered", 2, 2)


@pytest.mark.parametrize(("cause", "part"), [("network", "l"), ("storage", "")])
def test_two_incidents_go_on_as_one_once_later_stalls_connect_them(cause, part):
    def hit(n, start):
        where = (f"port n{n}/p", [f"n{n}"], ["leaf l"]) if part else ()
        return stall(n, cause, start, 500, *where)

    early = [hit(0, 0), hit(1, 30)]
    script = Script().run(early, until=60).run([*early, *(hit(n, 15) for n in (2, 3, 4))], until=100)
    assert [(each.phase, each.jobs) for each in script.incidents.values()] == [("ongoing", 5), ("merged", 1)]
    assert [tracked.incident.part for tracked in script.tracked if tracked.is_open] == [part]


@pytest.mark.parametrize(
    ("symptom", "suppression", "held"),
    [
        (LOST_GPU, ("drained", "node", "n1"), "drained"),
        (LOST_GPU, ("drained", "node", "n2"), None),
        (LOST_GPU, ("planned", "node", "n1"), "planned"),
        (stall(1, "storage", 10, 99, "mount m", ["n1"]), ("drained", "node", "n1"), None),
        (stall(1, "storage", 10, 99, "mount m", ["n1"]), ("planned", "mount", "m"), "planned"),
        (stall(1, "network", 10, 99, "port n1/p", ["n1"], ["leaf l"]), ("planned", "switch", "l"), "planned"),
        (stall(1, "network", 10, 99, "leaf k", ["n1"]), ("planned", "switch", "l"), None),
        (stall(1, "power", 10, 99, "node n1", ["n1"], ["feed f"]), ("planned", "feed", "f"), "planned"),
    ],
)
def test_drained_nodes_and_planned_work_hold_their_own_incidents_only(symptom, suppression, held):
    script = Script([Suppression(*suppression, T, T + 450)]).run([symptom])
    assert (script.only.held or None, len(script.told)) == (held, 0 if held else 2)


def test_a_fault_that_outlasts_its_planned_work_pages_then():
    script = Script([Suppression("planned", "mount", "m", T, T + 300)]).run([stall(1, "storage", 10, 900, "mount m")])
    assert script.told[0][:2] == (305, "firing")


@pytest.mark.parametrize("late_s", [130, 400])
def test_a_stall_that_was_over_when_its_rows_came_is_only_recorded(late_s):
    script = Script().run([], until=100 + late_s).run([stall(1, "storage", 10, 100)])
    assert (script.told, script.only.held, script.only.phase) == ([], "backfill", "recovered")


CAUSES, PARTS = ["storage", "network", "hang", "cpu", "unknown"], [None, "mount m", "leaf l", "node n1"]
STALLS = st.tuples(st.integers(1, 4), st.sampled_from(CAUSES), st.integers(0, 200), st.sampled_from(PARTS))


@settings(max_examples=25)
@given(st.lists(st.lists(STALLS, max_size=5), min_size=1, max_size=3))
def test_however_stalls_are_rewritten_each_alert_fires_once_and_resolves_once(versions):
    script = Script()
    for number, version in enumerate(versions, start=1):
        symptoms = [stall(job, cause, at, at + 40, part, ["n1"]) for job, cause, at, part in version]
        script.run(symptoms, until=100 * number)
    script.run(symptoms, until=500)
    firing, resolved = (
        [(n.incident, n.severity) for n in script.sent if n.status == s] for s in ("firing", "resolved")
    )
    assert sorted(set(firing)) == sorted(firing) == sorted(resolved)
