import errno

import pytest

from stallscope_collector.errors import UserError
from stallscope_collector.machine import recording
from stallscope_collector.machine.replay import ReplayMachine
from stallscope_collector.record import record
from stallscope_collector.settings import AgentSettings
from stallscope_collector.source_runner import SourceRunners
from tests.collector.nodes import START, busy_node, machine


def node_at(second):
    inputs = busy_node(second + 1)
    inputs["files"] |= {"/proc/10/cmdline": "--token=hunter2", "/proc/10/environ": "TOKEN=hunter2"}
    return machine(second, file_errors={"/proc/diskstats": errno.EACCES}, **inputs)


class Hurried:
    """A clock on which each second is about to begin, and the machine at that second."""

    def __init__(self):
        self._second, self._machines = -1, [node_at(second) for second in range(12)]
        self._times = (START + second + step for second in range(100) for step in (-0.001, -0.001, 0))

    def now(self):
        self._second = round((now := next(self._times)) - START)
        return now

    def __getattr__(self, name):
        return getattr(self._machines[self._second], name)


def readings(rows):
    return [row for row in rows if row.table != "source_health"]


async def test_a_replay_gives_the_rows_that_the_node_gave(tmp_path):
    path, node = tmp_path / "node.jsonl", Hurried()
    await record(path, AgentSettings(node="gpu01"), node, node, 12, stage_wait_s=60)
    header, ticks = recording.read(path)
    replayed, direct = SourceRunners(), SourceRunners()
    for second, tick in zip(range(12), ticks, strict=True):
        rows = replayed.sample_in_turn(ReplayMachine(header, tick), tick.time, tick.calls)
        assert readings(rows) == readings(direct.sample_in_turn(node_at(second), START + second)) != []
    assert "Permission denied" in next(probe.health.detail for probe in replayed if probe.source.name == "block")
    assert (header.host, header.driver, len(header.gpus)) == ("gpu01", "580.1", 2)
    assert "hunter2" not in path.read_text()


async def test_an_earlier_recording_is_not_overwritten(tmp_path):
    (path := tmp_path / "node.jsonl").write_text("precious")
    with pytest.raises(UserError, match="exists already"):
        await record(path, AgentSettings(node="gpu01"), Hurried(), Hurried(), 1)
    assert path.read_text() == "precious"
