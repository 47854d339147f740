from stallscope_collector.machine.recording import Calls
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources import Source
from stallscope_collector.tables.gpu import Gpu
from stallscope_collector.tables.network import Tcp
from tests.collector.nodes import filled, machine
from tests.support.logs import logged_by


class Faulty(Source):
    name = "faulty"

    def sample(self, machine, tick):
        yield Gpu(gpu="x" * 2000, power_w=-1)
        if tick % 2 and machine == "flapping":
            raise KeyError("oops")


def test_a_fault_in_a_parser_keeps_earlier_rows_and_is_reported():
    assert [filled(row) for row in SourceRunners([Faulty]).sample_in_turn("flapping", 1)] == [
        {"gpu": "x" * 1024},
        {"source": "faulty", "status": "failing", "detail": "unexpected KeyError('oops')", "dropped_values": 1},
    ]


def test_steady_health_is_repeated_every_30_seconds_with_what_was_dropped_since():
    probes = SourceRunners([Faulty])
    reports = {tick: row.dropped_values for tick in range(61) for row in probes.sample_in_turn("steady", tick)[1:]}
    assert reports == {0: 1, 30: 30, 60: 30}


def test_a_flapping_source_does_not_flood_the_log(caplog):
    probes = SourceRunners([Faulty])
    for tick in range(600):
        probes.sample_in_turn("flapping", tick)
    assert [record.levelname for record in logged_by(caplog, SourceRunners.__module__)].count("WARNING") == 1


def test_slow_and_blocked_calls_replay_as_they_went():
    class Slow(Source):
        name, period_s, patience_s = "slow", 10, 20

        def sample(self, machine, tick):
            yield Tcp(connections=tick)

    def replayed(tick, **calls):
        rows = probes.sample_in_turn(machine(), tick, Calls(**calls))
        return [row.connections if row.table == "tcp" else row.status for row in rows]

    probes = SourceRunners([Slow])
    assert replayed(100, running={"slow": 100}) == []
    assert replayed(120, running={"slow": 100}) == ["failing"]
    assert replayed(125, ended={"slow": 100}) == [100, "ok"]
    assert replayed(140) == []
