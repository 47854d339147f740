"""The servers under test, as real processes on loopback."""

import math
import os
import re
import ssl
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from stallscope_collector import wire
from stallscope_correlator.app.thread_limit import thread_limit
from stallscope_correlator.common.security.credentials import Credentials
from tests.benchmarks._ingest import remote_write
from tests.support.commands import STALLSCOPE, eventually, free_port, output, running

WHOLE = STALLSCOPE, "serve"
STORING = sys.executable, "-m", "tests.benchmarks._ingest.storing"
CORRELATOR = sys.executable, "-m", "tests.benchmarks._ingest.correlator"
QUICK_CORRELATOR = *CORRELATOR, "--cycle", 0.4
ANALYSED = "stallscope_correlator_analysed_timestamp_seconds"


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    folder: Path
    greeting_path: str
    write_path: str = "/api/v1/write"
    tls: ssl.SSLContext | None = None
    tokens: dict[str, str] = field(default_factory=dict)
    clock: tuple[float, float] = 0, math.inf
    """Of a server on an injected clock: the time at which it stands, and the real time from which it runs."""

    def set_clock(self, time_s, runs_from=math.inf):
        self.clock = time_s, runs_from
        print(*self.clock, file=self.process.stdin, flush=True)

    def now(self):
        return self.clock[0] + max(time.time() - self.clock[1], 0)

    def cycles(self):
        """When each of the correlator's cycles began on its clock, and how long it took."""
        log = self.folder.with_suffix(".cycles")
        return [tuple(map(float, line.split())) for line in log.read_text().splitlines()] if log.exists() else []

    def longest_cycle_s(self, since):
        return max((took_s for at, took_s in self.cycles() if at + took_s >= since), default=math.inf)

    def headers(self, name):
        if not self.tokens:
            return remote_write.HEADERS
        return {"Content-Type": wire.CONTENT_TYPE, "Authorization": f"Bearer {self.tokens[name]}"}

    def ask(self, path, body=None):
        request = urllib.request.Request(self.url + path, body, self.headers("reader"))
        with urllib.request.urlopen(request, context=self.tls, timeout=120) as reply:
            return reply.read().decode()

    def metric(self, name):
        """The sum of the series that begin so, or None while there is none."""
        assert self.process.poll() is None, f"{self.process.args} has ended"
        with suppress(OSError):
            found = re.findall(rf"^{re.escape(name)}\S* (\S+)$", self.ask("/metrics"), re.MULTILINE)
            return sum(map(float, found)) if found else None

    def cpu_s(self):
        """With that of its children."""
        ticks = sum(
            int(each) for pid in self._family() for each in _proc(pid, "stat").rpartition(")")[2].split()[11:15]
        )
        return ticks / os.sysconf("SC_CLK_TCK")

    def memory_mb(self, kind="VmHWM"):
        sizes = (size for pid in self._family() for size in re.findall(rf"{kind}:\s*(\d+)", _proc(pid, "status")))
        return sum(map(int, sizes)) * 1024 / 1e6

    def _family(self):
        family = [self.process.pid]
        for pid in family:
            for task in Path(f"/proc/{pid}/task").glob("*"):
                family += _proc(pid, f"task/{task.name}/children").split()
        return family


@contextmanager
def stallscope(command, data, names, **options):
    """With TLS, and a token for each node."""
    folder, port = data.with_name(f"credentials-{free_port()}"), free_port()
    (credentials := Credentials(folder)).certify(["127.0.0.1"])
    tokens = credentials.add(names) | credentials.add(["reader"], role="reader")
    flags = "--data", data, "--listen", f"127.0.0.1:{port}", "--credentials", folder
    with running(*command, *flags, env=os.environ | thread_limit(), **options) as ours:
        tls = ssl.create_default_context(cafile=folder / "ca.pem")
        server = Server(ours, f"https://127.0.0.1:{port}", data, wire.CLOCK_PATH, wire.BATCHES_PATH, tls, tokens)
        eventually(lambda: server.metric("stallscope_correlator_log_bytes") is not None)
        yield server


@contextmanager
def on_injected_clock(command, data, names, time_s):
    with stallscope((*command, "--began", time_s), data, names, stdin=subprocess.PIPE, text=True) as server:
        server.set_clock(time_s)
        yield server


def victoria_metrics(folder):
    command = "victoria-metrics", f"-storageDataPath={folder}", "-loggerLevel=ERROR"
    return _peer(folder, *command, listen="-httpListenAddr", ready="/health")


def prometheus(folder):
    command = "prometheus", f"--storage.tsdb.path={folder}", f"--config.file={os.devnull}", "--log.level=error"
    switches = "--web.enable-remote-write-receiver", "--web.enable-admin-api", "--web.max-connections=16384"
    return _peer(folder, *command, *switches, listen="--web.listen-address", ready="/-/ready")


def packaged_version(package):
    """Debian's VictoriaMetrics does not know its own."""
    return output("dpkg-query", "--show", "--showformat=${Version}", package)


@contextmanager
def _peer(folder, *command, listen, ready):
    def is_ready():
        with suppress(OSError):
            return server.ask(ready)

    address = f"127.0.0.1:{free_port()}"
    with running(*command, f"{listen}={address}") as process:
        server = Server(process, f"http://{address}", folder, ready)
        eventually(is_ready)
        yield server


def _proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):  # It has just ended.
        return ""
