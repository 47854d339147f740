import os

from hypothesis import given

from stallscope_collector.machine.free_space import FreeSpaceCalls
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.sources.storage.space import FreeSpace
from tests.collector.nodes import Node
from tests.collector.sources.storage.mount_lines import MOUNTINFO, assert_no_fault, dropped, mounted
from tests.support.damage import damaged

ROOT, DATA = mounted(1, "/", "ext4", "/dev/sda1"), mounted(2, "/data", "nfs", "nas:/data")
ROOMY = {"block_bytes": 4096, "blocks": 2560, "blocks_available": 512, "inodes": 90, "inodes_available": 7}


def ask(node, mountinfo, answers):
    return node.tick({MOUNTINFO: mountinfo}, answers={"space": answers}, after_s=5)


def test_each_real_file_system_is_asked_once():
    others = {"/a": ("autofs", "systemd-1"), "/run": ("tmpfs", "tmpfs"), "/homes/x": ("nfs", "nas:/x")}
    mountinfo = ROOT + mounted(3, "/bind", "ext4", "/dev/sda1", device="0:1", root="/srv")
    mountinfo += "".join(mounted(9 + n, point, *kind) for n, (point, kind) in enumerate(others.items()))
    node = ask(Node(FreeSpace, space={"exclude": ["/homes"]}), mountinfo, dict.fromkeys(["/", "/bind", *others], ROOMY))
    assert node.table("mount_space") == [
        {"file_system": "/dev/sda1", "fs_type": "ext4", "mount_point": "/", "size_mib": 10, "available_mib": 2}
        | {"inodes": 90, "inodes_available": 7, "hung": 0}
    ]


def test_a_hung_mount_is_a_row_every_time_until_it_answers():
    node = Node(FreeSpace)
    rounds = [ask(node, ROOT + DATA, {"/": ROOMY, "/data": {"hung": hung}}).rows for hung in (True, True, False, False)]
    assert [
        [(row.mount_point, row.hung, row.size_mib) for row in rows if row.table == "mount_space"] for rows in rounds
    ] == [
        [("/", 0, 10), ("/data", 1, None)],
        [("/data", 1, None)],
        [("/data", 0, None)],
        [],
    ]


def test_a_mount_that_refuses_is_named():
    node = ask(Node(FreeSpace), ROOT + DATA + "nonsense\n", {"/": ROOMY, "/data": {"error": "Stale file handle"}})
    assert "/data (Stale file handle" in node.health("space").detail
    assert (node.column("mount_space", "mount_point"), dropped(node)) == (["/"], 1)


def test_real_answers_are_those_of_statvfs(tmp_path):
    answers = dict(FreeSpaceCalls().ask(LiveMachine(), [str(tmp_path), str(tmp_path / "gone")], timeout_s=60))
    space, expected = answers[str(tmp_path)], os.statvfs(tmp_path)
    assert (space.block_bytes, space.blocks, space.hung) == (expected.f_frsize, expected.f_blocks, False)
    assert answers[str(tmp_path / "gone")].error == "No such file or directory"


@given(damaged(DATA))
def test_damage_costs_only_its_own_line(text):
    node = ask(Node(FreeSpace), f"{text}\n{mounted(77, '/', 'ext4', '/dev/sda1')}", {"/": ROOMY})
    assert_no_fault(node, "space")
    assert node.column("mount_space", "size_mib") == [10]
