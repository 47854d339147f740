"""SIGKILL at any moment loses no spooled or acknowledged row, and stores none twice."""

import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.support.commands import AGENT, STALLSCOPE, eventually, free_port, running, sql

HERE = Path(__file__).parent
ROUNDS = 8
NUMBERS_PER_AGENT = 100_000

pytestmark = pytest.mark.slow


def test_both_sides_killed_again_and_again(tmp_path):
    data, spool, listen = tmp_path / "data", tmp_path / "spool", f"127.0.0.1:{free_port()}"
    spool.mkdir()
    piped = {"stdout": subprocess.PIPE, "text": True}

    def correlator():
        return running(sys.executable, HERE / "hurried_correlator.py", data, listen, **piped)

    def agent(first, last):
        return running(sys.executable, HERE / "numbered_agent.py", f"http://{listen}", spool, first, last, **piped)

    chance, spooled = random.Random(1), []
    for turn in range(ROUNDS):
        with correlator() as server, agent(turn * NUMBERS_PER_AGENT, (turn + 1) * NUMBERS_PER_AGENT) as client:
            assert server.stdout.readline() == "listening\n"
            for victim in chance.sample([server, client], 2):
                time.sleep(chance.uniform(0.1, 1))
                victim.kill()
            spooled += map(int, client.stdout)

    with correlator(), agent(0, 0):
        eventually(lambda: not any(spool.glob("*.batch")) and not any(data.glob("log/*")))
    stored = Counter(row["retransmits"] for row in sql("SELECT retransmits FROM tcp", data))

    assert len(spooled) > 10 * ROUNDS
    assert {stored[number] for number in spooled} == {1}
    # An agent may die between spooling a row and saying so.
    assert stored.total() - len(spooled) in range(ROUNDS + 1)


def test_the_real_commands_carry_on_after_a_kill(tmp_path):
    data, spool, listen = tmp_path / "data", tmp_path / "spool", f"127.0.0.1:{free_port()}"
    agent = (AGENT, "run", "--correlator", f"http://{listen}", "--spool", spool, "--listen", "127.0.0.1:0")
    with running(*agent):
        eventually(lambda: len(list(spool.glob("*.batch"))) >= 2)
    killed_at = time.time()

    with running(STALLSCOPE, "serve", "--data", data, "--listen", listen), running(*agent):
        eventually(lambda: not any(spool.glob("*.batch")))
    with running(STALLSCOPE, "serve", "--data", data, "--listen", listen):
        eventually(lambda: not any(data.glob("log/*")))

    query = f"SELECT epoch(time)::BIGINT AS t FROM host WHERE epoch(time) < {killed_at} ORDER BY t"
    seconds = [row["t"] for row in sql(query, data)]
    assert len(seconds) == len(set(seconds)) >= 6
