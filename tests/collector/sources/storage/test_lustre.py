import pytest
from hypothesis import given

from stallscope_collector.sources.storage.lustre import Lustre
from tests.collector.nodes import Node
from tests.collector.sources.storage.mount_lines import MOUNTINFO, assert_no_fault, dropped, mounted
from tests.support.damage import damaged

PROC, DEBUGFS = "/proc/fs/lustre", "/sys/kernel/debug/lustre"
MOUNTED = {MOUNTINFO: mounted(5, "/scratch", "lustre", "10.0.0.1@o2ib:10.0.0.2@o2ib:/big-fs/projects")}
LCTL = "sudo -n lctl get_param 'llite.*.stats' 'osc.*.stats' 'osc.*.import' 'mdc.*.stats' 'mdc.*.import'"


def stats(n, usec=2000, pings=1):
    return (
        "snapshot_time  1.5 secs.nsecs\n"
        f"req_waittime   {n * 10 + pings} samples [usec] 1 9 {n * 10 * usec + pings * 700_000} {2**64 - 1}\n"
        f"read_bytes     {n} samples [bytes] 1 9 {n * 8192}\n"
        f"obd_ping       {pings} samples [usecs] 1 9 {pings * 700_000} 5\n"
    )


def connection(state="FULL", in_flight=0, flags="pingable"):
    return f"import:\n    state: {state}\n    import_flags: [ {flags} ]\n    rpcs:\n       inflight: {in_flight}\n"


def target(number, counters, state=None, root=PROC, suffix="ffff88105db50000"):
    folder = f"osc/big-fs-OST{number:04x}-osc-{suffix}"
    return {f"{root}/{folder}/stats": counters, f"{PROC}/{folder}/import": state or connection()}


def lustre(*ticks):
    node = Node(Lustre)
    for files in ticks:
        node.tick(MOUNTED | files)
    return node


@pytest.mark.parametrize("root", [PROC, DEBUGFS])
def test_a_slow_target_is_named_and_pings_are_left_out(root):
    node = lustre(
        *(
            target(0, stats(n, pings=n), root=root)
            | target(10, stats(n, usec=90_000), connection(in_flight=8), root)
            | target(11, stats(0, pings=n), connection("IDLE"), root)
            for n in (1, 2)
        )
    )
    same = {"file_system": "big-fs", "interval_ms": 1000, "operations": 10, "healthy": 1}
    assert node.table("mount_target") == [
        same | {"target": "OST0000", "wait_ms": 20, "in_flight": 0},
        same | {"target": "OST000a", "wait_ms": 900, "in_flight": 8},
    ]
    assert node.table("mount") == [
        {"file_system": "big-fs", "fs_type": "lustre", "mount_point": "/scratch", "interval_ms": 1000, "hung": 0}
        | {"server": "10.0.0.1@o2ib:10.0.0.2@o2ib", "operations": 20, "wait_ms": 920, "in_flight": 8}
        | {"read_kib": 16, "written_kib": 0}
    ]


@pytest.mark.parametrize(
    ("state", "ticks", "hung"),
    [
        (connection("DISCONN"), 1, 1),
        (connection("CONNECTING"), 2, 0),
        (connection("CONNECTING"), 4, 1),
        (connection(in_flight=2), 4, 0),
        (connection(in_flight=2), 5, 1),
        (connection("CLOSED", flags="invalid, deactive"), 5, 0),
    ],
)
def test_one_target_that_does_not_answer_hangs_the_mount(state, ticks, hung):
    node = lustre(*(target(0, stats(n)) | target(1, stats(1), state) for n in range(ticks)))
    assert node.column("mount", "hung") == [hung]
    assert [row["target"] for row in node.table("mount_target") if not row["healthy"]] == ["OST0001"] * hung


def test_cleared_counters_give_no_increase():
    assert lustre(target(0, stats(9)), target(0, stats(1))).column("mount", "operations") == [None]


def test_a_servers_own_connections_are_no_mount():
    assert Node(Lustre).tick(target(0, stats(1), suffix="MDT0000")).health("lustre").status == "absent"


def test_without_debugfs_it_still_sees_states_and_says_how_to_see_more():
    node = lustre(target(0, "", connection("EVICTED")))
    assert (node.column("mount", "hung"), node.health("lustre").status) == ([1], "limited")
    assert "CAP_DAC_READ_SEARCH" in node.health("lustre").detail
    assert lustre({}).health("lustre").status == "failing"


def test_without_counters_a_target_with_requests_outstanding_is_not_called_healthy():
    node = lustre(target(0, "", connection(in_flight=8)) | target(1, ""))
    assert (node.column("mount_target", "healthy"), node.column("mount", "hung")) == ([None, 1], [None])


def test_an_lctl_that_is_refused_is_left_alone_for_a_while():
    node = Node(Lustre, lustre={"lctl": ["sudo", "-n", "lctl"]})
    node.tick(MOUNTED, answers={"commands": {LCTL: {"status": 1, "stderr": "sudo: a password is required"}}})
    granted = {"commands": {LCTL: {"stdout": f"osc.big-fs-OST0000-osc-ffff88105db50000.stats=\n{stats(1)}"}}}
    statuses = [node.tick(MOUNTED, answers=granted, after_s=s).health("lustre").status for s in (1, 28, 1)]
    assert statuses == ["failing", "failing", "ok"]


def test_lctl_can_read_for_it():
    node = Node(Lustre, lustre={"lctl": ["sudo", "-n", "lctl"]})
    for n in (1, 2):
        name = "osc.big-fs-OST0000-osc-ffff88105db50000"
        said = {"status": 2, "stdout": f"{name}.stats=\n{stats(n)}{name}.import=\n{connection()}"}
        node.tick(MOUNTED, answers={"commands": {LCTL: said}}, after_s=5)
    assert (node.column("mount_target", "wait_ms"), node.column("mount", "interval_ms")) == ([20], [5000])


def test_many_targets_are_read_less_often():
    files = {path: text for number in range(130) for path, text in target(number, stats(1)).items()}
    node = Node(Lustre)
    assert [len(node.tick(files).table("mount")) for _ in range(4)] == [1, 0, 0, 1]


def test_damaged_rows_are_counted():
    assert dropped(lustre(target(0, stats(1).replace("samples", "s", 1), connection("FUL")))) == 2


@given(damaged(stats(2)), damaged(connection()))
def test_damage_costs_only_its_own_target(counters, state):
    node = lustre(target(0, stats(1)) | target(1, stats(1)), target(0, counters, state) | target(1, stats(2)))
    assert_no_fault(node, "lustre")
    assert node.column("mount_target", "wait_ms")[-1] == 20
