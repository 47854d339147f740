from hypothesis import given

from stallscope_collector.sources.storage.gpfs import Gpfs
from tests.collector.nodes import Node
from tests.collector.sources.storage.mount_lines import MOUNTINFO, assert_no_fault, dropped, mounted
from tests.support.damage import damaged


def line(n, name="fs0"):
    calls = f"_oc_ {n} _cc_ {n} _rdc_ {n * 10} _wc_ {n * 5} _dir_ {n} _iu_ {n}"
    return f"_fs_io_s_ _n_ 10.0.0.1 _nn_ a _rc_ 0 _cl_ store _fs_ {name} _br_ {n * 4096} _bw_ {n * 1024} {calls}\n"


def gpfs(*texts, stderr=""):
    node = Node(Gpfs)
    for text in texts:
        answers = {"commands": {"/usr/lpp/mmfs/bin/mmpmon -p -s": {"stdout": text, "stderr": stderr}}}
        node.tick({MOUNTINFO: mounted(5, "/gpfs", "gpfs", "/dev/fs0")}, answers=answers, after_s=5)
    return node


def test_it_gives_traffic_and_claims_neither_latency_nor_health():
    assert gpfs(line(1), line(2)).table("mount") == [
        {"file_system": "fs0", "fs_type": "gpfs", "mount_point": "/gpfs", "server": "store", "interval_ms": 5000}
        | {"operations": 19, "read_kib": 4, "written_kib": 1}
    ]


def test_a_refusal_is_passed_on_with_its_fix():
    status, detail = gpfs("", stderr="must be root").health("gpfs")
    assert (status, "must be root" in detail, "User=root" in detail) == ("failing", True, True)
    assert Node(Gpfs).tick().health("gpfs").status == "absent"


def test_failed_lines_and_damaged_numbers_are_counted():
    node = gpfs(line(1).replace("_br_ 4096", "_br_ x") + line(1, "fs1").replace("_rc_ 0", "_rc_ 1"))
    assert (dropped(node), node.column("mount", "file_system")) == (2, ["fs0"])


@given(damaged(line(2, "other")))
def test_damage_costs_only_its_own_line(text):
    node = gpfs(line(1), f"{text}\n{line(2)}")
    assert_no_fault(node, "gpfs")
    assert node.column("mount", "operations")[-1] == 19
