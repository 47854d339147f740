from hypothesis import given

from stallscope_collector.machine.free_space import FreeSpaceCalls
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.machine.recorder import RecordingMachine
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources.storage.nfs import Nfs
from tests.collector.nodes import START, Node, machine
from tests.collector.sources.storage.mount_lines import MOUNTINFO, assert_no_fault, dropped, mounted
from tests.support.commands import eventually
from tests.support.damage import damaged

STATS = "/proc/self/mountstats"


def export(n, source="nas:/data", point="/data", *, unanswered=0, again=0):
    return (
        f"device {source} mounted on {point} with fstype nfs4 statvers=1.1\n\topts:\trw,vers=4.2\n\tage:\t9\n"
        f"\tbytes:\t{n * 999999} {n * 999999} 0 0 {n * 4096} {n * 2048} 0 0 \n"
        f"\txprt:\ttcp 700 0 1 0 0 {n * 12 + unanswered + 1} {n * 12} 1 0 0 2 0 0\n"
        "\tper-op statistics\n\t        NULL: 0 0 0 0 0 0 0 0 0\n"
        f"\t        READ: {n * 10} {n * 10 + again} 0 1 1 {n * 5} {n * 40} {n * 50} 0\n"
        f"\t      ACCESS: {n * 2} {n * 2} 0 1 1 {2**64 - 100 + n} {n} {n * 3} 7\n\n"
    )


def nfs(*texts, mountinfo=""):
    node = Node(Nfs)
    for text in texts:
        node.tick({STATS: text, MOUNTINFO: mountinfo})
    return node


def hangs(*texts):
    node = Node(Nfs)
    return [node.tick({STATS: text}).column("mount", "hung")[0] for text in texts]


def test_traffic_is_the_servers_and_times_add_up_over_operations():
    assert nfs(export(1), export(2, unanswered=3, again=1)).table("mount") == [
        {"file_system": "nas:/data", "fs_type": "nfs4", "mount_point": "/data", "server": "nas", "interval_ms": 1000}
        | {"operations": 12, "read_kib": 4, "written_kib": 2, "wait_ms": 53, "queue_ms": 6, "retransmits": 1}
        | {"in_flight": 2, "hung": 0}
    ]


def test_a_bind_mount_counts_once_although_its_counters_are_read_an_instant_later():
    mountinfo = mounted(5, "/data", "nfs4", "nas:/data") + mounted(6, "/p", "nfs4", "nas:/data/set", device="0:5")
    node = nfs(*(export(n) + export(n + n, "nas:/data/set", "/p") for n in (1, 2)), mountinfo=mountinfo)
    assert [(row["file_system"], row["operations"]) for row in node.table("mount")] == [("nas:/data", 12)]


def test_separate_mounts_of_one_export_add_up_although_they_look_alike():
    mountinfo = mounted(5, "/data", "nfs4", "nas:/data") + mounted(6, "/data", "nfs4", "nas:/data")
    assert nfs(export(1) * 2, export(2) * 2, mountinfo=mountinfo).column("mount", "operations") == [24]


def test_a_hang_shows_while_it_lasts_and_what_it_lost_is_not_taken_for_another():
    during, after = [export(2, unanswered=4)] * 5, [export(3, unanswered=4)] * 6
    assert hangs(export(1), export(2, unanswered=4), *during, *after) == [None, 0, 0, 0, 0, 1, 1, *[0] * 6]


def test_requests_lost_long_ago_or_sent_again_are_not_a_hang():
    assert hangs(export(1, unanswered=9), *[export(2, unanswered=11, again=2)] * 7) == [None, *[0] * 7]


def test_a_silent_server_is_asked_once_however_many_mounts_share_its_connection():
    probes = SourceRunners([Nfs])
    for second, unanswered in enumerate((0, 4)):
        homes = "".join(export(1, f"nas:/home/{user}", f"/home/{user}", unanswered=unanswered) for user in range(50))
        recorder = RecordingMachine(
            machine(second, files={STATS: homes + export(1, "b:/x", "/x", unanswered=unanswered)})
        )
        probes.sample_in_turn(recorder, START + second)
    assert set(recorder.take().failures["nudges"]) == {"/home/0", "/x"}


def test_a_ping_also_reaches_a_mount_that_only_the_host_has(tmp_path, monkeypatch):
    (stat := tmp_path / "stat").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked\n')
    stat.chmod(0o755)
    (asked := tmp_path / "asked").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    calls = FreeSpaceCalls()
    calls.ping(LiveMachine(), "/data")
    eventually(lambda: asked.read_text().endswith("-- /data /proc/1/root/data\n"))
    list(calls.ask(LiveMachine(), ["/"], 30))  # This collects the child.


def test_an_agent_in_a_container_reads_the_hosts_mounts():
    assert Node(Nfs).tick({"/proc/1/mountstats": export(1), STATS: ""}).column("mount", "server") == ["nas"]


def test_a_mount_that_cannot_be_read_says_how_to_fix_it_and_a_server_is_no_client():
    node = Node(Nfs).tick({"/proc/1/mountinfo": mounted(5, "/data", "nfs", "nas:/data")})
    assert "CAP_DAC_READ_SEARCH" in node.health("nfs").detail
    assert nfs("device nfsd mounted on /proc/fs/nfsd with fstype nfsd\n").health("nfs").status == "absent"


def test_a_damaged_operation_is_counted_and_gives_no_burst_later():
    broken = export(2).replace("READ: 20", "READ: x")
    assert dropped(nfs(broken)) == 1
    [row] = nfs(export(1), broken, export(3)).table("mount")
    assert (row.get("operations"), row["read_kib"]) == (None, 4)


@given(damaged(export(2)))
def test_damage_costs_only_its_own_mount(text):
    node = nfs(export(1) + export(1, "other:/x", "/x"), f"{text}\n{export(2, 'other:/x', '/x')}")
    assert_no_fault(node, "nfs")
    assert [row["operations"] for row in node.table("mount") if row["file_system"] == "other:/x"] == [12]
