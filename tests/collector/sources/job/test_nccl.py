"""The guards around asking NCCL, against servers of our own on loopback."""

import itertools
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import pytest

from stallscope_collector.machine import nccl_ras
from stallscope_collector.machine.job_sockets import Socket, Statistics
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.machine.sock_diag import ESTABLISHED, LISTEN
from stallscope_collector.sources import Unreadable
from stallscope_collector.sources.job.nccl.source import NcclRas
from tests.collector.nodes import Node
from tests.collector.sources.job.waiting_jobs import BUSY, STOPPED, sample_live, seconds
from tests.support.commands import running
from tests.support.nccl_ras import Rank, serving, status

RANKS = [[Rank("192.0.2.1", 10, 0, 5), Rank("192.0.2.2", 20, 0, 4), Rank("192.0.2.3", 30, 0, 5)]]
OTHER_JOB = """
import sys
from tests.support.nccl_ras import Rank, serving
with serving(lambda: [[Rank("192.0.2.9", 9, 0, 0, "dead")]], port=int(sys.argv[1])) as (port, commands):
    print(port, flush=True)
    sys.stdin.read()
    print(commands)
"""


def ask(port, **options):
    return sample_live(NcclRas, os.getpid(), ports=(port,), **options)


def other_job(port=0):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return running(sys.executable, "-c", OTHER_JOB, port, cwd=Path(__file__).parents[4], text=True, **pipes)


def test_the_lagging_rank_is_named():
    with serving(lambda: RANKS) as (port, _):
        _, rank = ask(port)
    assert (rank.rank, rank.address, rank.pid, rank.status) == (1, "192.0.2.2", 20, "behind")


@pytest.mark.parametrize("version", [(2, 24, 3), (2, 28, 9)], ids=str)
def test_a_release_that_can_crash_is_asked_only_if_the_operator_says_so(version):
    with serving(lambda: RANKS, version) as (port, commands):
        [refusal] = ask(port)
        assert "old_releases" in refusal.detail
        assert not [command for command in commands if "STATUS" in command]
        assert ask(port, old_releases=True)[1].rank == 1


def test_a_port_that_the_job_does_not_hold_is_never_contacted():
    with other_job() as other:
        assert ask(int(other.stdout.readline())) == []
        assert other.communicate()[0] == "[]\n"


def test_another_job_that_accepts_the_connection_is_not_asked():
    with other_job() as other:
        port = int(other.stdout.readline())
        with pytest.raises(OSError, match="another job"):
            nccl_ras.ask(LiveMachine(), "127.0.0.1", port, [os.getpid()], None, old_releases=False)
        assert "STATUS" not in other.communicate()[0]


def test_on_a_shared_port_only_the_jobs_own_answer_is_taken(monkeypatch):
    monkeypatch.setattr(nccl_ras, "ATTEMPTS", 64)  # The kernel picks a listener at random.
    with serving(lambda: RANKS) as (port, _), other_job(port) as other:
        other.stdout.readline()
        assert {ask(port)[1].address for _ in range(24)} == {"192.0.2.2"}
        heard = other.communicate()[0]
    assert "CLIENT PROTOCOL" in heard
    assert "STATUS" not in heard


def drip():
    while True:
        time.sleep(0.05)
        yield b"{"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (drip, "no answer in time"),
        (lambda: itertools.repeat(b"x" * 2**20), "larger than the limit"),
        (lambda: itertools.chain([b"{"], itertools.repeat(b" " * 2**20)), "larger than the limit"),
        (lambda: [b'{"a":' + b"[" * 100_000], "not understood"),
        (list, "not understood"),
    ],
)
def test_a_bad_answer_is_refused(answer, reason, monkeypatch):
    monkeypatch.setattr(nccl_ras, "DEADLINE_S", 1 if answer is drip else 60)
    with serving(None, answer=answer) as (port, _):
        [refusal] = ask(port)
    assert reason in refusal.detail


def test_a_process_that_accepts_nothing_is_given_up(monkeypatch):
    monkeypatch.setattr(nccl_ras, "GREETING_S", 0.02)
    with socket.create_server(("127.0.0.1", 0)) as stopped:
        assert ask(stopped.getsockname()[1]) == [Unreadable("NCCL's status of job (no answer in time)")]


def listener(port=28028, address="127.0.0.1"):
    return Socket(port, LISTEN, address, port, "0.0.0.0", 0, 0, 0)


def link(peer, silent_ms=500, port=40001):
    return Socket(1, ESTABLISHED, "192.0.2.10", port, peer, 50000, 0, 0, Statistics(0, silent_ms, *[0] * 8))


def asked(sockets, cards=(BUSY, *[STOPPED] * 15)):
    answers = {"network_namespaces": {"10": 1, "self": 1}, "open_sockets": {"10": [1, []]}}
    answers["job_sockets"] = {"nccl 10 node": msgspec.to_builtins(sockets)}
    answers["nccl_ras"] = {f"{address} 28028 of 10": status(RANKS) for address in ("127.0.0.1", "192.0.2.10")}
    return sum(len(node.table("nccl_status")) for node in seconds(Node(), cards, answers=answers))


@pytest.mark.parametrize(
    ("each", "times"),
    [
        pytest.param(link("192.0.2.9"), 0, id="a lower node"),
        pytest.param(link("192.0.2.11"), 1, id="a higher node"),
        pytest.param(link("192.0.2.9", silent_ms=9000), 1, id="a lower node that is silent"),
        pytest.param(link("192.0.2.9", port=50001), 1, id="a server that the job uses"),
    ],
)
def test_only_the_lowest_node_that_is_alive_asks(each, times):
    assert asked([listener(), listener(40001), each]) == times


def test_only_loopback_is_contacted():
    assert [asked([listener(address=address)]) for address in ("0.0.0.0", "192.0.2.10")] == [1, 0]


def test_a_job_that_is_starting_is_left_alone_for_five_minutes():
    assert [asked([listener()], [STOPPED] * length) for length in (295, 310)] == [0, 1]
