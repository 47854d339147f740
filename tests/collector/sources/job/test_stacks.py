import os
import subprocess
import sys

import msgspec
import pytest

from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.machine.recorder import RecordingMachine
from stallscope_collector.sources.job.stacks import PythonStacks
from tests.collector.nodes import Node
from tests.collector.sources.job.waiting_jobs import STOPPED, sample_live, seconds
from tests.support.commands import eventually, need, running

PACKAGES, STANDARD = "/opt/venv/lib/python3.12/site-packages", "/usr/lib/python3.12"
TRAIN = "train", "/home/user/train.py", 212
JOB = """\
import queue, threading
def train(key):
    threading.Thread(target=threading.Event().wait, name=key).start()
    print(flush=True)
    queue.Queue().get()
train("hunter" + "2")
"""


def rows(*frames, **options):
    named = [dict(zip(("name", "filename", "line"), frame, strict=True)) for frame in frames]
    answers = {"python_stacks": {"10": {"rank": 5, "frames": named}}}
    ticks = seconds(Node(stacks=options), [STOPPED] * 12, answers=answers)
    return [row for node in ticks for row in node.table("rank_stack")]


def test_it_is_off_by_default():
    assert rows(TRAIN) == []


@pytest.mark.parametrize(
    ("inner", "place"),
    [
        ([], (None, "/home/user/train.py", 212)),
        (
            [("all_reduce", f"{PACKAGES}/torch/distributed/c.py", 9), ("log.wrapper", f"{PACKAGES}/torch/log.py", 8)],
            ("torch.distributed.all_reduce", "/home/user/train.py", 212),
        ),
        (
            [("wait", f"{STANDARD}/threading.py", 3), ("save", f"{PACKAGES}/torch/serialization.py", 4)],
            ("torch.save", "/home/user/train.py", 212),
        ),
        (
            [("read", f"{STANDARD}/http/client.py", 3), ("fetch", f"{PACKAGES}/torchdata/s3.py", 7)],
            ("http.read", "torchdata/s3.py", 7),
        ),
    ],
)
def test_the_call_and_the_line_that_made_it(inner, place):
    [row] = rows(*inner, TRAIN, enabled=True)
    assert (row.get("call"), row["file"], row["line"]) == place


def test_a_real_process_gives_its_line_and_rank_and_no_value(tmp_path):
    need("py-spy")
    (script := tmp_path / "train.py").write_text(JOB)
    environment = {"SLURM_PROCID": "1", "LOCAL_RANK": "2", "RANK": "5", "TOKEN": "hunter2"}
    recorder = RecordingMachine(LiveMachine())
    with running(sys.executable, script, "hunter2", env=environment, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        readings = eventually(lambda: [each for each in sample_live(PythonStacks, job.pid, recorder) if _settled(each)])
    if "CAP_SYS_PTRACE" in getattr(row := readings[0], "detail", ""):
        pytest.skip("needs leave to read another process")
    assert (row.rank, row.function, row.file, row.line) == (5, "train", str(script), 5)
    assert b"hunter2" not in msgspec.json.encode(recorder.take())


def _settled(reading):
    return "CAP_SYS_PTRACE" in getattr(reading, "detail", "") or str(getattr(reading, "call", "")).endswith(".get")


def test_a_process_that_is_not_python_has_no_row_and_is_no_fault():
    need("py-spy")
    with running("sh", "-c", "echo && read line", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        assert [each for each in sample_live(PythonStacks, job.pid) if "CAP_SYS_PTRACE" not in each.detail] == []


def test_it_says_when_py_spy_is_missing(tmp_path):
    [missing] = sample_live(PythonStacks, os.getpid(), py_spy=str(tmp_path / "py-spy"))
    assert "is not installed" in missing.detail
