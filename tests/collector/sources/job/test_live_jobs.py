"""Real files, and real servers on loopback."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from stallscope_collector.machine import job_metrics, listening_ports
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.sampler import Sampler
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources import Source, Stage, Workload
from stallscope_collector.sources.job.progress import JobProgress
from stallscope_collector.sources.job.progress_meter import ProgressMeter

WANTED = ProgressMeter("job", {}).wanted
STEPS = "stallscope_steps_total 5\n"
OK = b"HTTP/1.1 200 OK\r\n"


def read(path, owner=None):
    return job_metrics.read_file(LiveMachine(), str(path), owner or os.getuid(), WANTED)


@contextmanager
def server(parts, pause_s=0):
    def serve():
        with suppress(OSError), listening.accept()[0] as connection:
            connection.recv(4096)
            for part in parts:
                connection.sendall(part)
                time.sleep(pause_s)

    with socket.create_server(("127.0.0.1", 0)) as listening:
        threading.Thread(target=serve, daemon=True).start()
        yield listening.getsockname()[1]


def idle_process():
    return subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE)


def test_only_wanted_lines_of_the_owners_file_are_kept(tmp_path):
    (tmp_path / "7.prom").write_text(f"password 5\n{STEPS}")
    assert read(tmp_path / "7.prom") == STEPS
    with pytest.raises(OSError, match="job's user"):
        read(tmp_path / "7.prom", os.getuid() + 1)


@pytest.mark.parametrize("make", [os.symlink, os.link, lambda _, path: os.mkfifo(path), lambda _, path: path.mkdir()])
def test_only_a_plain_file_is_read(tmp_path, make):
    (tmp_path / "other").write_text(STEPS)
    make(tmp_path / "other", tmp_path / "7.prom")
    with pytest.raises(OSError, match="plain file"):
        read(tmp_path / "7.prom")


@pytest.mark.parametrize("text", ["#" * 2**22, STEPS * 6000], ids=["large", "many metrics"])
def test_a_files_size_is_capped(tmp_path, text):
    (tmp_path / "7.prom").write_text(text)
    with pytest.raises(OSError, match="limit"):
        read(tmp_path / "7.prom")


def test_a_chunked_page():
    with server([OK, b"Transfer-Encoding: chunked\r\n\r\n1d\r\na 1\n", STEPS.encode(), b"\r\n0\r\n\r\n"]) as port:
        assert job_metrics.fetch_page(LiveMachine(), "127.0.0.1", port, WANTED) == STEPS


@pytest.mark.parametrize(
    ("parts", "pause_s", "reason"),
    [
        ([b"HTTP/1.1 302 Found\r\nLocation: /other\r\n\r\n"], 0, "HTTP 302"),
        ([OK, b"Content-Length: 99\r\n\r\n", STEPS.encode()], 0, "cut off"),
        ([b"secret\r\n"], 0, "not HTTP$"),
        ([OK, b"\r\n", b"#" * 2**22], 0, "limit"),
        ([OK, *[b"a"] * 100], 0.1, "no answer in 2 s"),
    ],
)
def test_a_bad_page_is_refused(parts, pause_s, reason):
    with server(parts, pause_s) as port, pytest.raises(OSError, match=reason):
        job_metrics.fetch_page(LiveMachine(), "127.0.0.1", port, WANTED)


def test_a_port_belongs_only_to_the_process_that_listens():
    with socket.create_server(("127.0.0.1", 0)) as ours, socket.create_server(("127.0.0.1", 0)):
        port = ours.getsockname()[1]
        assert listening_ports.find(LiveMachine(), [os.getpid()], [port]) == [
            listening_ports.Listener(port, ["127.0.0.1"])
        ]
        with idle_process() as other:
            assert listening_ports.find(LiveMachine(), [other.pid], [port]) == []


async def test_a_silent_server_delays_no_other_job(tmp_path):
    (tmp_path / "2.prom").write_text(STEPS)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        idle_process() as other,
    ):
        (tmp_path / "cgroup.procs").write_text(str(other.pid))

        class Holding(Source):
            name = "holding"
            stage = Stage.HOLDERS

            def sample(self, machine, tick):
                jobs = {"/job_1": os.getpid(), "/job_2": other.pid}
                self.findings.workloads = [Workload(name, {"": str(tmp_path)}, {pid}) for name, pid in jobs.items()]
                return iter(())

        options = {"progress": {"folder": str(tmp_path), "ports": [silent.getsockname()[1]]}}
        sampler = Sampler(SourceRunners([Holding, JobProgress], options), LiveMachine(), stage_wait_s=0.7)
        rows = [row for tick in (1, 2) for _, row in await sampler.sample(tick)]
        assert [row.workload for row in rows if row.table == "progress"] == ["/job_2"]
        assert [probe.source.name for probe in sampler.running] == ["progress/0"]
