"""All messages here are constructed."""

import errno
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallscope_collector.machine import kmsg, readable
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.machine.recording import Failure
from stallscope_collector.sources import Source, Stage
from stallscope_collector.sources.kernel import rules
from stallscope_collector.sources.kernel.log import BOOT_ID, KernelLog
from tests.collector.nodes import Node
from tests.support.damage import damaged
from tests.support.kernel_log import Follower, pick, records

UUID = "GPU-00000000-1111-2222-3333-444444444444"
GPU = "0000:3b:00.0"
NIC = "mlx5_core 0000:5e:00.1"
AMD = f"amdgpu {GPU}: amdgpu:"


def xid(code, text="Ch 00000001", bus="3b"):
    return f"NVRM: Xid (PCI:0000:{bus}:00): {code}, {text}"


def stall(server):
    return f"nfs: server {server} not responding, still trying"


class Gpus(Source):
    name = "gpus"
    stage = Stage.GPUS

    def sample(self, machine, tick):
        self.findings.gpu_by_pci = {GPU: UUID}
        return iter(())


def running(**options):
    follower = Follower(Gpus, **options)
    follower.read_all([], 999)
    return follower


def test_an_xid_is_an_event_with_meaning_and_action():
    text = xid(48, "pid=77, name=a:b, double bit error")
    assert Follower(Gpus).read(4600, records((1000, text), first=5)) == [
        {"source": "kernel_log", "event_id": "boot-a/5", "age_ms": 3_600_000, "kind": "xid", "code": 48, "count": 1}
        | {"severity": "critical", "layer": "hardware", "device": GPU, "gpu": UUID, "pid": 77, "message": text}
        | {"meaning": "Double-bit ECC error", "action": "Drain the node and reset the GPU."}
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NVRM: Xid (0000:3B:00): 31, Ch 1", f"xid warning application {GPU}"),
        ("NVRM: Xid (PCI:0018:01:00 GPU-I:05 GPU-CI:00): 95, x", "xid critical hardware 0018:01:00.0"),
        *((xid(code), f"xid critical hardware {GPU}") for code in (46, 110, 136, 155, 156, 158, 167, 169, 173)),
        (xid(175), f"xid warning None {GPU}"),
        (xid(149, "NETIR_LINK_EVT Fatal XC0"), f"xid critical hardware {GPU}"),
        (xid(145, "RLW_RXPIPE Nonfatal XC0"), f"xid warning hardware {GPU}"),
        (xid(154, "changed from 0x0 (None) to 0x1 (GPU Reset Required)"), f"xid critical hardware {GPU}"),
        (xid(154, "changed from 0x1 (GPU Reset Required) to 0x0 (None)"), f"xid info hardware {GPU}"),
        (f"NVRM: GPU {GPU}: GPU has fallen off the bus.", f"xid critical hardware {GPU}"),
        (rf"NVRM: The NVIDIA GPU {GPU}\x0aNVRM: has\x0aNVRM: fallen off the bus", f"xid critical hardware {GPU}"),
        ("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 12028, Non-fatal, x", "sxid warning hardware 0000:05:00.0"),
        ("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 23001, x", "sxid critical hardware 0000:05:00.0"),
        (f"{AMD} ring sdma0 timeout, signaled seq=1", f"gpu_timeout warning None {GPU}"),
        (f"{AMD} ring gfx timeout, but soft recovered", f"gpu_timeout info None {GPU}"),
        (f"{AMD} GPU reset(2) succeeded!", f"gpu_reset warning hardware {GPU}"),
        (f"{AMD} GPU reset(2) failed", f"gpu_reset critical hardware {GPU}"),
        (f"{AMD} 10 uncorrectable hardware errors detected in umc", f"gpu_memory_error critical hardware {GPU}"),
        (f"{AMD} WARN: GPU is throttled, expect less", f"gpu_throttled warning hardware {GPU}"),
        (f"{NIC} eth2: Link down", "link_down warning network eth2"),
        ("ice 0000:5e:00.1 eth2: NIC Link is Down", "link_down warning network eth2"),
        (f"{NIC}: Port module event: module 1, Cable unplugged", "cable_unplugged warning network 0000:5e:00.1"),
        (f"{NIC}: Port module event[error]: module 1, Cable error, Hot", "cable_error warning network 0000:5e:00.1"),
        (f"{NIC} eth2: TX timeout detected", "nic_timeout warning network eth2"),
        (f"{NIC}: poll_health:8:(pid 0): Fatal error 1 detected", "nic_fault critical network 0000:5e:00.1"),
        ("nvme nvme3: I/O tag 9 (1009) opcode 0x2 (Read) QID 4 timeout, x", "nvme_timeout warning storage nvme3"),
        ("nvme nvme3: I/O 9 QID 4 timeout, aborting", "nvme_timeout warning storage nvme3"),
        ("nvme nvme3: controller is down; will reset", "nvme_failure critical storage nvme3"),
        (stall("filer"), "nfs_stall warning storage filer"),
        ("nfs: server filer OK", "nfs_recovered info storage filer"),
        ("Lustre: x: Connection to fs-OST0003 (at 10.0.0.1@o2ib) was lost", "lustre_stall warning storage fs-OST0003"),
        ("Lustre: fs-OST0003-osc-ffff88: Connection restored to 10.0.0.1", "lustre_recovered info storage fs-OST0003"),
        ("LustreError: 167-0: This client was evicted by fs-MDT0000;", "lustre_eviction critical storage fs-MDT0000"),
        ("Out of memory: Killed process 9 (a b)", "oom_kill critical memory None"),
        ("INFO: task kworker/1:2:88 blocked for more than 122 seconds.", "hung_task warning None None"),
    ],
)
def test_each_fault_is_named(text, expected):
    (found,) = pick(Follower().read_all(records((1000, text))), "kind", "severity", "layer", "device")
    assert " ".join(map(str, found)) == expected


def test_neither_programs_nor_harmless_lines_enter_a_recording():
    harmless = ("Command line: password=x", "nvme nvme0: Shutdown timeout set to 8 seconds", f"a[1]: {xid(79)}")
    raw = [*records(*((1, text) for text in harmless)), f"12,3,5,-;{xid(79)}\n", f"3,4,6,-,caller=T1;{xid(13)}\n A=b\n"]
    assert kmsg.KmsgFilter(rules.matters).excerpt(raw, 9).records == [kmsg.KmsgRecord(4, 6, xid(13))]


def test_a_burst_is_one_event_for_each_gpu_with_its_most_serious_code():
    texts = [xid(45, "pid=7, name=a"), xid(94), xid(13, bus="4c"), xid(48), xid(63), xid(154, "x to 0x1 (Reset)")]
    events = Follower().read_all(records((9, f"NVRM: GPU at PCI:0000:3b:00: {UUID}"), *((9, text) for text in texts)))
    assert pick(events, "code", "count", "pid", "gpu") == [(48, 5, 7, UUID), (13, 1, None, None)]


def test_an_endless_hard_fault_leaves_at_once_and_then_once_a_minute():
    follower, left = running(), {}
    for n in range(70):
        left[n] = pick(follower.read(1000 + n, records((1000 + n, xid(119)), first=n)), "count")
    assert {n: events for n, events in left.items() if events} == {2: [(2,)], 62: [(60,)]}


def test_a_new_fault_does_not_wait_behind_repeats():
    raw = records((1000, xid(13)), (1010, xid(13)), (1020, xid(79)))
    assert pick(Follower(Gpus).read(1022, raw), "code", "age_ms") == [(13, 22_000), (13, 12_000), (79, 2000)]


def test_links_that_settle_at_boot_are_no_news_but_a_later_loss_is():
    up, down = f"{NIC} eth2: Link up", f"{NIC} eth2: Link down"
    raw = records((60, down), (61, up), (62, down), (63, up), (300, down), (400, down), (500, up))
    raw += records((9000, f"{NIC}: firmware version: 28.1"), (9001, up), (9002, down), first=7)
    assert pick(Follower().read_all(raw), "kind", "event_id") == [("link_down", "boot-a/4"), ("link_up", "boot-a/6")]


def test_an_oom_event_counts_kills_and_names_the_cgroup():
    header = "oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg=/j,task_memcg=/j/step_0,task=a b,pid=5,uid=0"
    kills = [(9, f"Memory cgroup out of memory: Killed process {pid} (a b)") for pid in (5, 6)]
    events = Follower().read_all(records((9, header), *kills, (99, "Out of memory: Killed process 8 (c)")))
    assert pick(events, "pid", "cgroup", "count") == [(5, "/j/step_0", 2), (8, None, 1)]


def test_messages_that_lustre_skipped_are_counted():
    lost, skipped = "Lustre: Connection to a (at b) was lost", "Lustre: Skipped 6 previous similar messages"
    raw = records((9, lost), (9, skipped), (9, "Lustre: something else"), (9, skipped))
    assert pick(Follower().read_all(raw), "count") == [(7,)]


@given(st.lists(st.tuples(st.sampled_from([0, 1, 3, 70]), st.sampled_from([13, 79]), st.integers(10, 12))), st.data())
def test_a_restart_at_any_moment_neither_repeats_nor_loses(steps, data):
    times = [sum(step[0] for step in steps[: n + 1]) for n in range(len(steps))]
    raw = records(*((time, xid(code, bus=bus)) for time, (_, code, bus) in zip(times, steps, strict=True)))
    first, events = running(), []
    for n in range(data.draw(st.integers(0, len(raw)))):
        events += first.read(times[n], [raw[n]], more=True)
    second = running(bookmark=first.bookmark)
    events += [event for record in raw for event in second.read(10**6, [record], more=True)] + second.read(10**6)
    assert sum(event["count"] for event in events) == len(raw)
    assert len({event["event_id"] for event in events}) == len(events)


def test_many_open_bursts_fit_in_a_bookmark():
    raw, first = records(*((1000, stall(f"filer{n}")) for n in range(200)), first=10**12), running()
    events = first.read(1000, raw) + Follower(bookmark=first.bookmark).read_all(raw)
    assert pick(events, "device") == [(f"filer{n}",) for n in range(200)]


def test_a_bookmark_holds_only_for_its_boot():
    raw, first = records((9, xid(79))), Follower()
    assert pick(first.read_all(raw), "event_id") == [("boot-a/0",)]
    assert Follower(bookmark=first.bookmark).read_all(raw) == []
    assert pick(Follower(bookmark=first.bookmark, boot="boot-b").read_all(raw), "event_id") == [("boot-b/0",)]
    assert pick(Follower(bookmark="[damaged").read_all(raw), "event_id") == [("boot-a/0",)]


@pytest.mark.parametrize("drift_s", [-300, 300])
def test_a_fresh_fault_is_fresh_although_the_logs_clock_has_drifted(drift_s):
    follower = running()
    events = follower.read(1000, records((1000 + drift_s, xid(79)))) + follower.read(1002)
    assert pick(events, "age_ms") == [(3000 if drift_s < 0 else 2000,)]


def test_overwritten_records_are_counted():
    follower = Follower()
    follower.read_all(records((1, "a"), first=50) + records((2, "b"), first=61))
    assert follower.lost == 10


@given(damaged(records((2000, xid(31, "pid=5, name=a")), first=1)[0]))
def test_a_damaged_record_costs_only_itself(record):
    follower = Follower()
    events = follower.read_all([*records((1000, stall("a"))), record, *records((3000, stall("b")), first=2)])
    assert [event["device"] for event in events if event["kind"] == "nfs_stall"] == ["a", "b"]
    assert follower.lost or ";" in record


def test_a_refusal_names_the_capability():
    refused = {kmsg.KIND: {kmsg.PATH: Failure(errno.EPERM, "Operation not permitted")}}
    status, detail = Node(KernelLog).tick({BOOT_ID: "b"}, failures=refused).health("kernel_log")
    assert (status, "CAP_SYSLOG" in detail) == ("limited", True)


def test_the_real_log_is_read_in_order_and_only_once():
    try:
        os.close(os.open(kmsg.PATH, os.O_RDONLY))
    except OSError:
        pytest.skip("needs to read /dev/kmsg")
    reader = kmsg.KmsgReader(bool)
    sequences = [record.sequence for _ in range(2) for record in reader.read(LiveMachine()).records]
    assert sequences
    assert sequences == sorted(set(sequences))


def test_a_null_device_in_the_logs_place_does_not_pass_for_a_quiet_log():
    with pytest.raises(FileNotFoundError):
        kmsg.KmsgReader(rules.matters, os.devnull).read(LiveMachine())
    assert [readable.can_open(LiveMachine(), path) for path in (os.devnull, __file__)] == [False, True]
