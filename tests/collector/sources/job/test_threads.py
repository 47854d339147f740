import subprocess
import sys

import pytest

from stallscope_collector.sources.job.threads import THREADS_PER_S, ThreadWaits
from tests.collector.nodes import JOB, Node, process
from tests.collector.sources.job.waiting_jobs import SLOWED, sample_live, seconds
from tests.support.commands import eventually, running

WAIT_IN_IO_URING = """
import ctypes, threading
call = ctypes.CDLL(None).syscall
ring = call(425, 8, ctypes.create_string_buffer(120))
threading.Thread(target=call, args=(426, ring, 0, 1, 1, None, 0)).start()
print(ring)
"""


def threads(*states_and_channels):
    files = {}
    for tid, (state, channel) in enumerate(states_and_channels, start=10):
        own = process(tid, state=state, wchan=channel)
        files |= {f"/proc/10/task/{tid}/{name}": own[f"/proc/{tid}/{name}"] for name in ("stat", "wchan")}
    return files


def rows(files, how_many=1):
    return [row for node in seconds(Node(), [SLOWED] * (how_many + 1), files) for row in node.table("job_threads")]


def test_loader_threads_are_counted_by_what_they_wait_for():
    storage = ("I", "wait_woken"), ("I", "wait_woken"), ("S", "request_wait_answer"), ("D", "folio_wait_bit_common")
    others = ("S", "wait_woken"), ("S", "io_cqring_wait"), ("D", "mem_cgroup_handle_over_high"), ("R", "0")
    assert rows(threads(*others, *storage)) == [
        {"workload": JOB, "sampled": 8, "waiting_for_storage": 4, "waiting_for_fuse": 1, "waiting_for_memory": 1}
        | {"in_io_uring": 1, "stopped": 0, "wait_channel": "wait_woken"}
    ]


def test_loaders_among_many_threads_are_found_in_turn_and_then_kept():
    found = rows(threads(*[("S", "futex_wait")] * 600, *[("I", "osc_extent_wait")] * 4, ("R", "0")), 6)
    assert [row["waiting_for_storage"] for row in found] == [0, 0, 4, 4, 4, 4]
    assert {row["sampled"] for row in found} == {THREADS_PER_S}


def test_hidden_channels_give_no_row():
    assert rows(threads(("S", "0"), ("D", "0"))) == []


def test_a_stopped_rank():
    stopped = {"/proc/10/stat": process(10, state="T")["/proc/10/stat"]}
    assert rows(threads(("T", "do_signal_stop")) | stopped)[0]["stopped"] == 1


def test_a_real_thread_in_io_uring_does_not_wait_for_storage():
    with running(sys.executable, "-uc", WAIT_IN_IO_URING, stdout=subprocess.PIPE) as job:
        if int(job.stdout.readline()) < 0:
            pytest.skip("needs io_uring")
        [row] = eventually(lambda: [row for row in sample_live(ThreadWaits, job.pid) if row.in_io_uring], 30)
    assert (row.sampled, row.in_io_uring, row.waiting_for_storage) == (2, 1, 0)
