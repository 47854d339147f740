"""The real agent beside a FUSE mount whose server takes a request and never answers: no signal ends that wait."""

import json
import os
import re
import socket
import struct
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from stallscope_collector.machine import recording
from stallscope_collector.machine.replay import ReplayMachine
from stallscope_collector.source_runner import SourceRunners
from tests.support.commands import AGENT, eventually, free_port, need, run, running

INIT, STATFS = 26, 17


@contextmanager
def dead_mount(point):
    """Yields the list of the processes whose statfs it has swallowed."""
    need("mount", "umount")
    if os.geteuid() or not Path("/dev/fuse").exists():
        pytest.skip("needs root and FUSE")
    point.mkdir()
    device, askers = os.open("/dev/fuse", os.O_RDWR), []

    def serve():
        with suppress(OSError):
            while True:
                _, operation, unique, _, _, _, pid = struct.unpack_from("IIQQIII", os.read(device, 2**21))
                if operation == INIT:
                    os.write(
                        device, struct.pack("IiQ", 40, 0, unique) + struct.pack("IIIIHHI", 7, 22, 0, 0, 0, 0, 4096)
                    )
                elif operation == STATFS:
                    askers.append(pid)

    options = f"fd={device},rootmode=40000,user_id=0,group_id=0"
    done = run("mount", "-i", "-n", "-c", "-t", "fuse.dead", "-o", options, "me:hunter2@x", point, pass_fds=[device])
    assert done.returncode == 0, done.stderr
    threading.Thread(target=serve, daemon=True).start()
    try:
        yield askers
    finally:
        run("umount", "-i", "-n", "-c", "--force", "--lazy", point)  # Forcing it ends the waits.
        os.close(device)


@pytest.fixture
def refusing():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.slow
def test_the_hang_is_a_row_and_holds_up_neither_other_sources_nor_an_exit(tmp_path, refusing):
    dead, path, port = tmp_path / "dead", tmp_path / "node.jsonl", free_port()
    wanted = ("space", "host", "block")
    off = [probe.source.name for probe in SourceRunners() if probe.source.name not in wanted]
    (config := tmp_path / "agent.toml").write_text(
        "".join(f"[agent.sources.{name}]\nenabled = false\n" for name in off)
    )
    serving = ("--spool", tmp_path / "spool", "--listen", f"127.0.0.1:{port}")

    def hung_in_recording():
        lines = path.read_text().split("\n")[1:-1] if path.exists() else []
        return sum(str(dead) in json.loads(line)["answers"].get("space", {}) for line in lines)

    with (
        dead_mount(dead) as askers,
        running(
            AGENT, "run", "--config", config, *serving, "--correlator", refusing, stderr=subprocess.DEVNULL
        ) as agent,
        running(AGENT, "record", "--config", config, path, stderr=subprocess.DEVNULL) as recorder,
    ):
        eventually(lambda: hung_in_recording() >= 2 and len(askers) >= 2)
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as reply:
            assert re.search(r'source="host",status="ok"} 1', reply.read().decode())
        children = [each for p in (agent, recorder) for each in Path(f"/proc/{p.pid}/task").glob("*/children")]
        assert sum(pid in askers for each in children for pid in map(int, each.read_text().split())) == 2
        agent.terminate()
        recorder.terminate()
        assert agent.wait(60) == 0
        recorder.wait(60)

    assert "hunter2" not in path.read_text()
    header, ticks = recording.read(path)
    probes, space = SourceRunners(options=header.sources), []
    for tick in ticks:
        rows = probes.sample_in_turn(ReplayMachine(header, tick), tick.time, tick.calls)
        assert not [row for row in rows if row.table == "source_health" and row.status == "failing"]
        assert "/proc/stat" in tick.files or "host" in tick.calls.running
        space += [row for row in rows if row.table == "mount_space"]
    assert {row.hung for row in space if row.mount_point == str(dead)} == {1}
