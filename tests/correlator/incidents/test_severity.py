"""Severity follows the GPU time that is lost, and whether on-call can act."""

import pytest

from tests.support.incidents import Script, T, risk, stall

NOTICE, PAGE = ("notice", "user"), ("critical", "operations")
STOP = {"loss": 1, "confidence": 0.2}
LINK = "port n1/p", ["n1"]
SCENES = {
    "a large hang": ([stall(1, "hang", 0, 900, gpus=512, **STOP)], [PAGE]),
    "a hang that is just large": ([stall(1, "hang", 0, 900, gpus=64, loss=0.97)], [NOTICE, PAGE]),
    "a hang on one node": ([stall(1, "hang", 0, 9000, **STOP)], [NOTICE]),
    "a medium hang for a while": ([stall(1, "hang", 0, 900, gpus=32, **STOP)], [NOTICE]),
    "a medium hang for hours": ([stall(1, "hang", 0, 9000, gpus=32, **STOP)], [NOTICE, PAGE]),
    "a large stop of unknown cause": ([stall(1, "unknown", 0, 900, gpus=512, **STOP)], [PAGE]),
    "a large doubtful slowdown": ([stall(1, "unknown", 0, 9000, gpus=512, loss=0.4, confidence=0.2)], [NOTICE]),
    "doubtful slowdowns of many users": (
        [stall(job, "unknown", 0, 900, gpus=512, loss=0.4, confidence=0.2) for job in range(4)],
        [("warning", "operations")],
    ),
    "a large job with slow loaders": ([stall(1, "cpu", 0, 9000, gpus=512, loss=0.5)], [NOTICE]),
    "a large idle allocation": ([stall(1, "idle", 0, 3000, gpus=512, **STOP)], [("warning", "operations")]),
    "a cheap stall on a link with errors": (
        [risk("link_errors", "network", "fabric", 0, 900, *LINK, critical=False), stall(1, "network", 0, 59, *LINK)],
        [("warning", "fabric")],
    ),
    "a short slowdown of many GPUs": ([stall(1, "network", 0, 59, *LINK, gpus=96, loss=0.4)], [("warning", "fabric")]),
    "a long one": (
        [stall(1, "network", 0, 900, *LINK, gpus=96, loss=0.4)],
        [("warning", "fabric"), ("critical", "fabric")],
    ),
    "many chronic waits": (
        [stall(job, "storage", 0, 900, gpus=512, chronic=True, **STOP) for job in range(4)],
        [NOTICE] * 4,
    ),
}


def fired(script):
    return [(severity, owner) for _, status, severity, owner in script.told if status == "firing"]


@pytest.mark.parametrize("scene", SCENES)
def test_what_is_sent(scene):
    symptoms, expected = SCENES[scene]
    assert fired(Script().run(symptoms, until=max(each.end for each in symptoms) - T)) == expected


def test_the_page_for_a_large_hang_names_its_size_and_its_user():
    [sent] = Script().run([stall(1, "hang", 0, 900, gpus=512)], until=50).sent
    assert (sent.size, sent.user) == ("large", "u1")


def test_a_chronic_wait_stays_out_of_an_outage_that_begins_with_it():
    outage = [stall(job, "storage", 0, 200, "mount m") for job in range(5)]
    script = Script().run([stall(9, "storage", 0, 200, chronic=True), *outage], until=100)
    assert sorted((each.owner, each.jobs) for each in script.incidents.values()) == [("storage", 5), ("user", 1)]


def test_a_stall_that_turns_out_to_be_chronic_is_withdrawn_from_on_call():
    script = Script().run([stall(1, "storage", 0, 900)], until=50).run([stall(1, "storage", 0, 900, chronic=True)], 400)
    assert [(each.owner, each.phase) for each in script.incidents.values()] == [
        ("storage", "withdrawn"),
        ("user", "ongoing"),
    ]


def test_an_incident_counts_the_seconds_in_which_a_job_stalled_and_what_it_loses_now():
    script = Script().run([stall(1, "network", at, at + 10, "leaf l") for at in range(0, 1800, 60)], until=1745)
    assert (script.tracked[0].jobs[0].stalled_seconds, script.only.losing_gpus) == (295, 6.4)
