import threading

from stallscope_collector.check import check, table
from stallscope_collector.clock import SharedClock
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources import AbsentError, Poller, Source, Unreadable
from stallscope_collector.tables.storage import Disk
from tests.collector.nodes import machine
from tests.support.commands import AGENT, free_port, run


class Partial(Source):
    name = "partial"

    def sample(self, machine, tick):
        yield from (Disk(), Disk(), Unreadable("the third\x1b[2J disk (run it as root)"))


class Missing(Source):
    name = "missing"

    def sample(self, machine, tick):
        raise AbsentError("no such card")


class Stuck(Source):
    name = "stuck"
    patience_s = 1

    def sample(self, machine, tick):
        threading.Event().wait()


class Remote(Poller):
    name = "remote"
    sessions_closed = 0

    async def poll(self, machine, tick):
        yield Disk()

    async def close(self):
        Remote.sessions_closed += 1


async def test_each_source_says_what_it_read_or_why_not_with_trouble_first():
    lines = await check(SourceRunners([Partial, Missing, Stuck, Remote]), machine(), SharedClock())
    assert [" ".join(line.split()) for line in table(lines)] == [
        "SOURCE STATUS WHAT IT READ, OR WHY NOT",
        "stuck failing a read is blocked; no other is tried until it returns",
        "partial limited 2 disk rows; cannot see the third [2J disk (run it as root)",
        "remote ok 1 disk row",
        "missing absent no such card",
    ]
    assert Remote.sessions_closed == 1


def test_the_command_obeys_and_checks_the_options_of_sources(tmp_path):
    config = tmp_path / "stallscope.toml"
    config.write_text("[agent.sources.TCP]\nEnabled = false\n")
    done = run(AGENT, "check", "--config", config, "--correlator", f"http://127.0.0.1:{free_port()}")
    listed = {line.split()[0] for line in done.stdout.splitlines()}
    assert ("host" in listed, "tcp" in listed) == (True, False)

    config.write_text("[agent.sources.tpc]\n")
    assert "unknown source `tpc`. Did you mean `tcp`?" in run(AGENT, "check", "--config", config).stderr
    config.write_text("[agent.sources.tcp]\nenable = false\n")
    assert "unknown key `enable`. Did you mean `enabled`?" in run(AGENT, "check", "--config", config).stderr
