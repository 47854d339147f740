import errno
import subprocess
import sys

import msgspec

from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.machine.recorder import RecordingMachine
from stallscope_collector.machine.recording import Failure
from stallscope_collector.sources import SharedState, Workload
from stallscope_collector.sources.storage.job_mounts import JobMounts
from tests.collector.nodes import JOB, Node, busy_node
from tests.collector.sources.storage.mount_lines import MOUNTINFO, mounted
from tests.support.commands import need, output, running

HOST = mounted(1, "/", "ext4", "/dev/sda1") + mounted(2, "/data", "nfs4", "nas:/data")
CONTAINER = (
    mounted(30, "/", "xfs", "/dev/sdb")
    + mounted(31, r"/my\040set", "nfs4", "nas:/data/set", device="0:2")
    + mounted(32, "/bucket", "fuse.rclone", ":s3,secret_access_key=hunter2:bucket")
    + mounted(33, "/dev/shm", "tmpfs", "shm")
)


def sample(node, after_s=10, mountstats="", **inputs):
    busy = busy_node(1)
    busy["files"] |= {MOUNTINFO: HOST, "/proc/10/mountinfo": CONTAINER, "/proc/1/mountstats": mountstats}
    return node.tick(**busy, **inputs, after_s=after_s)


def test_a_containers_mounts_have_the_hosts_names_and_fuse_has_no_counters():
    node = sample(Node(), answers={"open_mounts": {"10": [30, 33, 999], "11": [31, 32]}})
    assert sorted(tuple(row.values()) for row in node.table("job_mount")) == [
        (JOB, "/bucket", "fuse.rclone", "/bucket", 0),
        (JOB, "/dev/sdb", "xfs", "/", 1),
        (JOB, "nas:/data", "nfs4", "/my set"),  # Its counters may yet come.
    ]


def test_a_network_file_system_is_unmeasured_unless_its_counters_are_really_read():
    mountstats = "device nas:/data mounted on /data with fstype nfs4\n\tper-op statistics\n\tREAD: 1 1 0 9 9 0 5 5\n"
    unread, read = Node(), Node()
    for after_s in (10, 30, 30):
        sample(unread, after_s, answers={"open_mounts": {"11": [31]}})
        sample(read, after_s, mountstats, answers={"open_mounts": {"11": [31]}})
    assert unread.column("unmeasured_mount", "file_system") == ["nas:/data", "/bucket"]
    assert read.column("unmeasured_mount", "file_system") == ["/bucket"]
    assert [node.column("job_mount", "has_counters") for node in (unread, read)] == [[0], [1]]


def test_unmeasured_mounts_are_listed_without_privilege():
    node = sample(Node(), failures={"open_mounts": dict.fromkeys(("10", "11"), Failure(errno.EACCES, "denied"))})
    assert node.table("unmeasured_mount") == [
        {"workload": JOB, "file_system": "/bucket", "fs_type": "fuse.rclone", "mount_point": "/bucket"}
    ]


def test_a_mount_is_remembered_for_five_minutes():
    node = sample(Node(), answers={"open_mounts": {"11": [31]}})
    assert sample(node, 290).column("job_mount", "file_system") == ["nas:/data"]
    assert sample(node).table("job_mount") == []


def test_it_says_which_permission_it_lacks():
    node = sample(Node(), failures={"open_mounts": dict.fromkeys(("10", "11"), Failure(errno.EACCES, "denied"))})
    assert "CAP_SYS_PTRACE" in node.health("job_mounts").detail


def test_a_real_process_gives_its_mount_and_no_name_of_a_file(tmp_path):
    need("findmnt")
    (folder := tmp_path / "patient-records").mkdir()
    point, fs_type = output("findmnt", "-n", "-o", "TARGET,FSTYPE", "-T", folder).split()[-2:]
    waiting = (sys.executable, "-c", "input()")
    with (folder / "diagnosis.txt").open("w") as file:
        streams = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        for where in ({"cwd": folder, "stdout": subprocess.DEVNULL}, {"cwd": "/proc", "stdout": file}):
            with running(*waiting, **streams, **where) as process:
                recorder = RecordingMachine(LiveMachine())
                source = JobMounts(SharedState(workloads=[Workload("job", {}, {process.pid})]))
                points = [row.mount_point for row in source.sample(recorder, 0)]
            assert points == ([] if fs_type == "tmpfs" else [point])
            recorded = msgspec.json.encode(recorder.take())
            assert b"open_mounts" in recorded
            assert b"patient" not in recorded
            assert b"diagnosis" not in recorded
