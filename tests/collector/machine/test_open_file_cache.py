import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from stallscope_collector.machine.open_file_cache import ROUND_S, OpenFileCache
from tests.support.commands import running


@pytest.fixture
def process():
    with running("cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        yield process


def held(process):
    targets = []
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(descriptor.readlink())
    return sorted(each.name for each in targets if each.parent == Path(f"/proc/{process.pid}"))


def test_a_file_that_is_kept_open_is_read_afresh(process):
    files, path = OpenFileCache(), f"/proc/{process.pid}/io"
    before = files.read(path)
    process.stdin.write(b"x")
    process.stdout.read(1)
    assert before != files.read(path)
    assert held(process) == ["io"]


def test_the_file_of_a_process_that_has_ended_is_missing_and_let_go(process):
    files, path = OpenFileCache(), f"/proc/{process.pid}/stat"
    files.read(path)
    process.kill()
    process.wait()
    with pytest.raises(FileNotFoundError):
        files.read(path)
    assert held(process) == []


def test_files_that_are_no_longer_read_are_closed(process):
    times = iter([0, 0, 0, ROUND_S, 2 * ROUND_S])
    files = OpenFileCache(clock=lambda: next(times))
    for name in ("io", "stat", "stat", "stat"):
        files.read(f"/proc/{process.pid}/{name}")
    assert held(process) == ["stat"]


def test_past_its_share_of_descriptors_it_still_reads(process):
    files = OpenFileCache(most_open=1)
    assert all(files.read(f"/proc/{process.pid}/{name}") for name in ("io", "stat", "io", "stat"))
    assert held(process) == ["io"]


def test_a_file_that_would_keep_a_jobs_mounts_alive_is_left_alone():
    assert OpenFileCache().read(f"/proc/{os.getpid()}/mountinfo") is None
