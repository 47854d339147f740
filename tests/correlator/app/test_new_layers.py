"""Constructed raw input, added to real recordings, goes through the real sources and rules to the right cause."""

from tests.support.recordings import CHECKPOINT, NCCL, Recording, true_faults

PORT = "/sys/class/infiniband/mlx5_0/ports/1"
XID = "NVRM: Xid (PCI:0000:18:00): 119, pid=1333, name=python, Timeout after 6s of waiting for RPC response"


def phase(name, cause):
    """The recording, and the seconds of one of its faults."""
    recording = Recording(name)
    [fault] = [each for each in true_faults(name) if each.cause == cause]
    return recording, range(round(fault.start) - recording.began, round(fault.end) - recording.began)


def stall_during(seconds, recording, folder):
    middle = recording.began + seconds[len(seconds) // 2]
    [stall] = [each for each in recording.replay(folder).stalls if each.start <= middle <= each.end]
    return stall


def with_infiniband(recording, slow, *, waits_per_s):
    """The job sends 4 GiB a second, and half of that while it is slow."""
    words = waits = 0
    for second, tick in enumerate(recording.ticks):
        words += 2**29 if second in slow else 2**30
        waits += waits_per_s if second in slow else 1000
        counters = {"port_xmit_data": words, "port_xmit_packets": words // 1024, "port_xmit_wait": waits}
        tick["files"] |= {f"{PORT}/counters/{name}": f"{value}\n" for name, value in counters.items()}
    recording.header["files"] |= {
        f"{PORT}/link_layer": "InfiniBand\n",
        f"{PORT}/state": "4: ACTIVE\n",
        f"{PORT}/rate": "400 Gb/sec (4X NDR)\n",
    }
    return recording


def with_nfs(recording, quiet, *, unanswered):
    """The node reads from a server, and completes no request while it is quiet."""
    done = 0
    for second, tick in enumerate(recording.ticks):
        done += 0 if second in quiet else 100
        sent = done + (unanswered if second >= quiet.start else 0)
        tick["files"]["/proc/self/mountstats"] = (
            "device nas:/data mounted on /data with fstype nfs4 statvers=1.1\n"
            f"\tbytes:\t0 0 0 0 {done * 2**20} 0 0 0\n\txprt:\ttcp 700 0 1 0 0 {sent} {done} 0 0 0 2 0 0\n"
            f"\tper-op statistics\n\t        READ: {done} {done} 0 1 1 0 {done} {done * 2} 0\n\n"
        )
    recording.header["files"]["/proc/self/mountinfo"] = "50 1 0:50 / /data rw - nfs4 nas:/data rw\n"
    return recording


def used_by_the_job(recording):
    [holder] = recording.ticks[-10]["gpus"][0]["nvmlDeviceGetComputeRunningProcesses()"]
    files = recording.header["files"]
    files[f"/proc/{holder['pid']}/mountinfo"] = files["/proc/self/mountinfo"]
    recording.header["answers"] = {"open_mounts": {str(holder["pid"]): [50]}}
    return recording


def with_kernel_log(recording, messages):
    """`messages` holds at most one for each second."""
    recording.header["files"]["/proc/sys/kernel/random/boot_id"] = "boot\n"
    for second, tick in enumerate(recording.ticks):
        now_us = (9000 + second) * 10**6
        news = {"records": [[second, now_us, messages[second]]], "newest_us": now_us} if second in messages else {}
        tick["answers"] = {"kmsg": {"/dev/kmsg": {"now_us": now_us, **news}}}
    return recording


def test_a_port_that_the_fabric_holds_back_is_the_network(tmp_path):
    recording, slow = phase(NCCL, "straggler")
    stall = stall_during(slow, with_infiniband(recording, slow, waits_per_s=20_000_000), tmp_path)
    assert (stall.cause, stall.culprits) == ("network", ["gpu01"])
    assert (stall.part_kind, stall.part) == ("port", "gpu01/mlx5_0")


def test_a_port_that_only_carries_less_leaves_the_slow_peer_to_blame(tmp_path):
    recording, slow = phase(NCCL, "straggler")
    assert stall_during(slow, with_infiniband(recording, slow, waits_per_s=1000), tmp_path).cause == "straggler"


def test_a_hung_mount_is_storage_although_the_job_looks_idle(tmp_path):
    recording, idle = phase(CHECKPOINT, "idle")
    stall = stall_during(idle, used_by_the_job(with_nfs(recording, idle, unanswered=4)), tmp_path)
    assert (stall.cause, stall.summary) == ("storage", "waiting for nas:/data, which is hung")


def test_a_mount_that_is_asked_nothing_leaves_the_job_idle(tmp_path):
    recording, idle = phase(CHECKPOINT, "idle")
    assert stall_during(idle, used_by_the_job(with_nfs(recording, idle, unanswered=0)), tmp_path).cause == "idle"


def test_a_hung_mount_that_the_job_is_not_seen_to_use_or_wait_for_leaves_it_idle(tmp_path):
    recording, idle = phase(CHECKPOINT, "idle")
    assert stall_during(idle, with_nfs(recording, idle, unanswered=4), tmp_path).cause == "idle"


def test_a_critical_xid_as_a_hang_begins_is_hardware(tmp_path):
    recording, hang = phase(NCCL, "hang")
    stall = stall_during(hang, with_kernel_log(recording, {hang.start: XID}), tmp_path)
    assert stall.cause == "hardware"
    assert "xid 119: GSP firmware timeout" in " ".join(stall.evidence)


def test_a_long_storm_of_warnings_does_not_make_the_critical_xid_after_it_look_old(tmp_path):
    recording, hang = phase(NCCL, "hang")
    storm = dict.fromkeys(range(hang.start - 40, hang.start), XID.replace("119", "92"))
    assert stall_during(hang, with_kernel_log(recording, storm | {hang.start: XID}), tmp_path).cause == "hardware"


def test_an_xid_of_another_gpu_leaves_it_a_hang(tmp_path):
    recording, hang = phase(NCCL, "hang")
    elsewhere = with_kernel_log(recording, {hang.start: XID.replace(":18:", ":2a:")})
    assert stall_during(hang, elsewhere, tmp_path).cause == "hang"
