"""The node-wide /proc of a constructed server: 224 CPUs, 10 NVMe drives, 10 ports, two NFS exports and Lustre."""

from pathlib import Path

CPUS, DRIVES, GPUS = 224, 10, 8
INTERFACES = [*(f"ib{n}" for n in range(8)), "eth0", "eth1"]
LUSTRE_TARGETS = [*(("osc", f"OST{n:04x}") for n in range(16)), *(("mdc", f"MDT{n:04x}") for n in range(2))]
EXPORTS = ("home", "datasets")
NFS_OPERATIONS, NFS_OPERATIONS_USED = 69, 20
LUSTRE_CALLS = ("read", "write", "open", "close", "mmap", "seek", "fsync", "readdir", "getattr", "statfs", "unlink")
# These are as long on any machine, so this one's serve.
COPIED = (
    *("meminfo", "vmstat", "loadavg", "sys/fs/file-nr", "sys/kernel/osrelease", "sys/kernel/random/boot_id"),
    *("sys/kernel/random/entropy_avail", "sys/kernel/random/poolsize"),
    *(f"net/{name}" for name in ("snmp", "snmp6", "netstat", "sockstat", "sockstat6", "udp", "udp6", "arp")),
)


def fixed(mount_points):
    mounts = _mounts(mount_points)
    mountinfo = "".join(
        f"{n} 1 0:{n} / {point} rw,relatime shared:{n} - {kind} {source} rw\n"
        for n, (source, point, kind) in enumerate(mounts, start=20)
    )
    return {
        "1/mountinfo": mountinfo,
        "1/mounts": "".join(f"{source} {point} {kind} rw,relatime 0 0\n" for source, point, kind in mounts),
        "1/comm": "systemd\n",
        "2/comm": "kthreadd\n",
        "3/comm": "nv-fabricmanage\n",
        "driver/nvidia/version": "NVRM version: 580.0.1\n",
        "net/softnet_stat": "".join(f"0012d687{' 00000000' * 11} {cpu:08x}\n" for cpu in range(CPUS)),
        **{f"driver/nvidia/gpus/0000:{0x18 + n:02x}:00.0/information": "Model: Stand-in\n" for n in range(GPUS)},
        **{f"driver/nvidia-nvswitch/devices/0000:0{n}:00.0/information": "\n" for n in range(4)},
    }


def moving(second, mount_points):
    def counts(how_many, rate=10_007):
        return " ".join(str((10**6 + second) * (rate + n)) for n in range(how_many))

    cpus = "".join(f"cpu{cpu} {counts(7, rate=9)} 0 0 0\n" for cpu in range(CPUS))
    disks = [*(f"nvme{n}n1" for n in range(DRIVES)), "md0", "md1", "nvme0n1p1", "nvme0n1p2", "nvme1n1p1", "nvme1n1p2"]
    pressure = f"avg10=0.00 avg60=0.00 avg300=0.00 total={counts(1)}\n"
    return {
        "stat": f"cpu  {counts(7, rate=9 * CPUS)} 0 0 0\n{cpus}intr {counts(500)}{' 0' * 3000}\nctxt {counts(1)}\n"
        f"btime 1700000000\nprocesses {counts(1)}\nprocs_running 9\nprocs_blocked 0\nsoftirq {counts(11)}\n",
        "schedstat": "version 15\n" + "".join(f"cpu{cpu} 0 0 0 0 0 0 {counts(3)}\n" for cpu in range(CPUS)),
        "diskstats": "".join(f" 259 {n} {name} {counts(8)} 2 {counts(8)}\n" for n, name in enumerate(disks))
        + "".join(f"   7 {n} loop{n}{' 0' * 17}\n" for n in range(8)),
        "net/dev": "Inter-| Receive | Transmit\n face |bytes packets errs drop fifo frame compressed multicast"
        "|bytes packets errs drop fifo colls carrier compressed\n"
        + "".join(f"{name:>6}:{f' {counts(2)} 0 0 0 0 0 0' * 2}\n" for name in ("lo", *INTERFACES)),
        "1/mountstats": "".join(_mountstats(*mount, counts) for mount in _mounts(mount_points)),
        **{f"pressure/{name}": f"some {pressure}full {pressure}" for name in ("cpu", "io", "memory")},
        **_lustre(10**6 + second),
        **{name: path.read_text() for name in COPIED if (path := Path("/proc", name)).exists()},
    }


def _mounts(folder):
    return [
        ("/dev/md0", folder / "system", "ext4"),
        ("/dev/md1", folder / "raid", "ext4"),
        ("192.0.2.1@o2ib:/scratch", folder / "scratch", "lustre"),
        *((f"filer:/{name}", folder / name, "nfs4") for name in EXPORTS),
        *(("none", Path(f"/sys/other{n}"), "sysfs") for n in range(30)),
    ]


def _mountstats(source, point, kind, counts):
    head = f"device {source} mounted on {point} with fstype {kind}"
    if kind != "nfs4":
        return f"{head}\n"
    used, unused = f"{counts(1)} {counts(1)} 0 {counts(5)} 0", "0 0 0 0 0 0 0 0 0"
    operations = "".join(f"\t  CALL{n}: {used if n < NFS_OPERATIONS_USED else unused}\n" for n in range(NFS_OPERATIONS))
    return (
        f"{head} statvers=1.1\n\topts:\trw,vers=4.2,hard,proto=tcp\n\tage:\t1000\n\tevents:\t{counts(27)}\n"
        f"\tbytes:\t{counts(8)}\n\tRPC iostats version: 1.1  p/v: 100003/4 (nfs)\n"
        f"\txprt:\ttcp 832 0 1 0 0 {counts(1)} {counts(1)} 0 {counts(5)}\n\tper-op statistics\n{operations}\n"
    )


def _lustre(samples):
    def stats(*names):
        counts = {name: samples * (len(names) - n) for n, name in enumerate(names)}
        rows = (f"{name:25} {count} samples [usecs] 1 9000 {count * 900}\n" for name, count in counts.items())
        return f"snapshot_time             {samples}.000000000 secs.nsecs\n{''.join(rows)}"

    calls = ("req_waittime", "req_active", "read_bytes", "write_bytes", "ost_read", "ost_write", "ldlm_cancel")
    details = "".join(f"       detail_{n}: {samples}\n" for n in range(32))
    files = {"fs/lustre/llite/scratch-ffff8810/stats": stats("read_bytes", "write_bytes", *LUSTRE_CALLS)}
    for kind, target in LUSTRE_TARGETS:
        folder = f"fs/lustre/{kind}/scratch-{target}-{kind}-ffff8810"
        files[f"{folder}/stats"] = stats(*calls, "obd_ping")
        files[f"{folder}/import"] = (
            f"import:\n    name: {target}\n    state: FULL\n    import_flags: [ replayable, pingable ]\n"
            f"    rpcs:\n       inflight: 1\n{details}"
        )
    return files
