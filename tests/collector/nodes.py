"""Small made-up nodes, seen through the real sources."""

from dataclasses import asdict

from stallscope_collector.machine.recording import Header, Tick
from stallscope_collector.machine.replay import ReplayMachine
from stallscope_collector.source_runner import SourceRunners

START = 1_800_000_000
MIB = 2**20
JOB = "/system.slice/slurmstepd.scope/job_7"
JOB_FOLDER = f"/sys/fs/cgroup{JOB}"
PROCESSES = "nvmlDeviceGetComputeRunningProcesses()"


def machine(second=0, **inputs):
    return ReplayMachine(Header(version=1, host="gpu01"), Tick(time_ns=(START + second) * 10**9, **inputs))


def filled(row):
    return {name: value for name, value in asdict(row).items() if value is not None}


class Node:
    def __init__(self, *source_types, **options):
        """All sources, or just those given. Each keyword is one source's table of options."""
        self._probes = SourceRunners(source_types, options)
        self._second = -1
        self.rows = []

    def tick(self, files=(), gpus=(), *, after_s=1, **inputs):
        self._second += after_s
        now = machine(self._second, files=dict(files), gpus=list(gpus), **inputs)
        self.rows = self._probes.sample_in_turn(now, START + self._second)
        return self

    def table(self, name):
        """The last tick's rows, without their nulls."""
        return [filled(row) for row in self.rows if row.table == name]

    def column(self, table, name):
        return [getattr(row, name) for row in self.rows if row.table == table]

    def health(self, source):
        return next(probe.health for probe in self._probes if probe.source.name == source)


def gpu(*pids, uuid="GPU-a", answers=()):
    return {
        "nvmlDeviceGetUUID()": uuid,
        "nvmlDeviceGetUtilizationRates()": {"gpu": 97, "memory": 40},
        "nvmlDeviceGetPowerUsage()": 610_400,
        "NVML_GPM_METRIC_SM_UTIL": 81.26,
        PROCESSES: [{"pid": pid, "usedGpuMemory": 512 * MIB, "gpuInstanceId": 2**32 - 1} for pid in pids],
    } | dict(answers)


def process(
    pid, *, name="python", parent=1, state="S", cpu_ms=0, started=50, read_kib=0, wchan="do_poll", cgroup="0::/user"
):
    """Its other counters are fixed multiples of `cpu_ms` and `read_kib`."""
    read, times = read_kib * 1024, f"{cpu_ms // 10 - cpu_ms // 50} {cpu_ms // 50} 777 777"
    return {
        f"/proc/{pid}/stat": f"{pid} ({name}) {state} {parent} 1 1 0 -1 0 9 9 {cpu_ms // 100} 9 {times} 20 0 1 0 "
        f"{started} 0 0\n",
        f"/proc/{pid}/schedstat": f"{cpu_ms * 500_000 + 1} {cpu_ms * 100_000} 5\n",
        f"/proc/{pid}/io": f"rchar: {read}\nwchar: {read * 2}\nread_bytes: {read * 3}\nwrite_bytes: {read * 4}\n",
        f"/proc/{pid}/wchan": wchan,
        f"/proc/{pid}/cgroup": cgroup + "\n",
    }


def pressure(ms):
    averages = "avg10=0.00 avg60=0.00 avg300=0.00"
    return f"some {averages} total={ms * 1000}\nfull {averages} total=1\n"


# In what follows, each counter grows by a fixed step with `n`.
def host_files(n):
    cpu = " ".join(str(n * step) for step in (100, 10, 20, 500, 7, 2, 3, 1, 40, 0))
    return {
        "/proc/stat": f"cpu  {cpu}\ncpu0 1 1 1 1\ncpu1 1 1 1 1\nctxt 5\n",
        "/proc/meminfo": "MemTotal:   8388608 kB\nMemAvailable: 4194304 kB\nDirty:  3072 kB\n",
        "/proc/vmstat": f"pswpin {n * 4}\npgmajfault {n * 6}\noom_kill {n}\n",
        "/proc/pressure/cpu": pressure(n * 11),
        "/proc/pressure/io": pressure(n * 12),
        "/proc/pressure/memory": pressure(n * 13),
    }


def cgroup_files(n, folder=JOB_FOLDER):
    return {
        f"{folder}/cpu.stat": f"usage_usec {n * 900_000}\nuser_usec 5\nthrottled_usec {n * 30_000}\n",
        f"{folder}/memory.current": f"{64 * MIB}\n",
        f"{folder}/io.stat": f"8:0 rbytes={n * 2048} wbytes={n * 8192} rios=1 dbytes=99\n8:16 rbytes={n * 1024}\n",
        f"{folder}/cpu.pressure": pressure(n * 21),
        f"{folder}/io.pressure": pressure(n * 22),
        f"{folder}/memory.pressure": pressure(n * 23),
    }


def nic_line(name, n):
    return f"{name:>6}:{n * 4096} {n * 4} {n} {n * 2} 0 0 0 0 {n * 8192} {n * 8} {n * 2} {n * 5} 0 0 0 0\n"


def network_files(n):
    return {
        "/proc/net/dev": "Inter-|   Receive |  Transmit\n face |bytes packets|bytes packets\n" + nic_line("eth0", n),
        "/sys/class/net/eth0/speed": "100000\n",
        "/sys/class/net/eth0/operstate": "up\n",
        "/proc/net/snmp": "Tcp: MaxConn CurrEstab InSegs OutSegs RetransSegs\n"
        f"Tcp: -1 12 {n * 100} {n * 200} {n * 3}\nUdp: InSegs\nUdp: 9\n",
        "/proc/net/netstat": f"TcpExt: TCPOFOQueue TCPTimeouts\nTcpExt: {n * 7} {n}\n",
    }


def disk_line(name, n, columns=20):
    counters = [n * 10, 1, n * 80, n * 30, n * 5, 1, n * 16, n * 40, 2, n * 60, n * 70, *[n * 999] * 6]
    return f"   8  0 {name} {' '.join(map(str, counters[: columns - 3]))}\n"


def busy_node(n):
    """Work for every source: a Slurm job with a loader on one GPU, and a launcher's rank on another."""
    files = host_files(n) | network_files(n) | cgroup_files(n) | {"/proc/diskstats": disk_line("sda", n)}
    files |= {f"{JOB_FOLDER}/cgroup.procs": "", f"{JOB_FOLDER}/step_0/cgroup.procs": "10\n11\n"}
    files |= process(10, cpu_ms=n * 500, cgroup=f"0::{JOB}/step_0") | process(11, parent=10, read_kib=n)
    files |= process(20, name="torchrun") | process(21, parent=20, cpu_ms=n * 100) | process(99, name="sshd")
    return {"files": files, "gpus": [gpu(10), gpu(21, uuid="GPU-b")], "driver": "580.1"}
