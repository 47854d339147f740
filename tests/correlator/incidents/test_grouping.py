"""One problem, or many?"""

import pytest

from tests.support.incidents import Script, risk, silence, stall


def on_port(number, start=0, above=()):
    return stall(number, "network", start, 200, f"port n{number}/p", [f"n{number}"], above)


def braked(number, above=()):
    node = f"n{number // 8}"
    return risk("power_brake", "power", "facilities", 0, 200, f"gpu G{number}", [node], [f"node {node}", *above])


def xid(start=0):
    return risk("gpu_fault", "hardware", "hardware", start, 200, "gpu G", ["n1"])


SCENES = {
    "many jobs on one mount": ([stall(n, "storage", n, 200, "mount m") for n in range(40)], [("storage", "m")]),
    "two mounts at once": (
        [stall(n, "storage", 0, 200, f"mount m{n % 2}") for n in range(8)],
        [("storage", "m0"), ("storage", "m1")],
    ),
    "a mount and its server": (
        [stall(1, "storage", 0, 200, "mount s:/a", above=["server s"]), stall(2, "storage", 90, 200, "server s")],
        [("storage", "s")],
    ),
    "jobs that cannot see the mount": (
        [
            *(stall(n, "storage", 0, 200, "mount m") for n in range(3)),
            *(stall(cause, cause, 5, 200) for cause in ("storage", "hang", "checkpoint")),
        ],
        [("storage", "m")],
    ),
    "many ports at once, with no topology": ([on_port(n) for n in range(5)], [("fabric", "")]),
    "many ports of one leaf": ([on_port(n, above=["leaf l", "spine s"]) for n in range(5)], [("fabric", "l")]),
    "two ports at once": ([on_port(1), on_port(2)], [("fabric", "n1/p"), ("fabric", "n2/p")]),
    "two ports of one leaf at once": ([on_port(n, above=["leaf l"]) for n in (1, 2)], [("fabric", "l")]),
    "two ports of two leaves at once": (
        [on_port(n, above=[f"leaf l{n}", "spine s"]) for n in (1, 2)],
        [("fabric", "n1/p"), ("fabric", "n2/p")],
    ),
    "ports at different times": ([on_port(n, 60 * n) for n in range(3)], [("fabric", f"n{n}/p") for n in range(3)]),
    "a port under a bad uplink": (
        [stall(9, "network", 0, 200, "uplink l/33"), on_port(1, 100, ["leaf l"])],
        [("fabric", "l/33")],
    ),
    "an Xid and the stall that it caused": (
        [xid(), stall(1, "hardware", 2, 200, "gpu G", ["n1"])],
        [("hardware", "G")],
    ),
    "an Xid and a job that hangs on its node": ([xid(), stall(1, "hang", 2, 200, hosts=("n1",))], [("hardware", "G")]),
    "an Xid and a job that hangs elsewhere": (
        [xid(), stall(1, "hang", 2, 200, hosts=("n2",))],
        [("hardware", "G"), ("user", "")],
    ),
    "a bad port and a straggler on its node": (
        [on_port(1), stall(2, "straggler", 2, 200, hosts=("n1",))],
        [("fabric", "n1/p")],
    ),
    "a bad link further on, and a straggler on the node that sends into it": (
        [stall(1, "network", 0, 200, nodes=["n1"]), stall(2, "straggler", 2, 200, hosts=("n1",))],
        [("fabric", ""), ("user", "")],
    ),
    "an Xid and the silence of its node": ([xid(), silence("n1", 30, 200)], [("hardware", "G")]),
    "an Xid and a blackout": (
        [xid(), *(silence(f"n{n}", 30, 200) for n in range(20))],
        [("hardware", "G"), ("operations", "")],
    ),
    "an Xid and a blackout that begins on its node": (
        [xid(), *(silence(f"n{n}", 30 if n == 1 else 35, 200) for n in range(20))],
        [("hardware", "G"), ("operations", "")],
    ),
    "a feed and the blackout under it": (
        [
            risk("feed_lost", "power", "facilities", 0, 200, "feed f"),
            *(silence(f"n{n}", 30, 200, ["feed f"]) for n in range(20)),
        ],
        [("facilities", "f")],
    ),
    "all GPUs of a node": ([braked(n) for n in range(8)], [("facilities", "n0")]),
    "all GPUs of a feed": ([braked(n, ["feed f", "rack r"]) for n in range(32)], [("facilities", "f")]),
    "a rack that needs both feeds, and a brake in it": (
        [risk("failover_overload", "power", "facilities", 0, 200, "rack r", critical=False), braked(1, ["rack r"])],
        [("facilities", "G1"), ("facilities", "r")],
    ),
    "many users' jobs hang at once": ([stall(n, "hang", 0, 200) for n in range(3)], [("operations", "")]),
    "one user's jobs hang at once": ([stall(n, "hang", 0, 200, user="u") for n in range(3)], [("user", "")] * 3),
    "one hot GPU": ([stall(1, "thermal", 0, 200, "gpu G", ["n1"])], [("hardware", "G")]),
    "a hot rack": ([stall(1, "thermal", 0, 200, "rack r", ["n1"])], [("facilities", "r")]),
}


@pytest.mark.parametrize("scene", SCENES)
def test_each_cause_is_one_incident_for_its_owner(scene):
    symptoms, expected = SCENES[scene]
    script = Script().run(symptoms, until=195)
    assert sorted((each.owner, each.part) for each in script.incidents.values()) == expected
    assert len(script.sent) == len(expected)
