import pytest

from stallscope_correlator.analysis import risks
from stallscope_correlator.analysis.risks import cursor
from stallscope_correlator.app.replay import EXAMPLE, replay
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.writer import open_store
from tests.support.risks import add, at, found, rows


def spans(some):
    return [(risk.start_time, risk.end_time) for risk in some]


def inlets(minutes):
    readings = {0: 360, 1: 410, 2: 300, 3: 420, 4: 355, 5: 340, 12: 370, 13: 380}
    return rows(minutes, host="n1", inlet_deci_c=lambda minute: readings.get(minute, 250))


def test_a_hard_fault_is_found_in_the_very_next_call_and_not_before_its_time(store):
    add(store, gpu=rows([0], gpu="g", lost=1))
    assert found(store, at(0) + 9) == []
    assert spans(found(store, at(0) + 10)) == [(at(0) + 10, None)]


def test_a_risk_keeps_its_start_and_its_worst_while_it_comes_and_goes(store):
    add(store, node_power=inlets(range(14)))
    first, second = found(store, at(14))
    assert spans([first, second]) == [(at(0) + 10, at(6) + 10), (at(12) + 10, None)]
    assert (first.severity, first.evidence) == ("critical", ["inlet: 42.0 °C (limit 35.0 °C)"])
    assert (second.severity, second.evidence) == ("warning", ["inlet: 38.0 °C (limit 35.0 °C)"])


def test_live_with_restarts_finds_what_a_replay_finds(store, tmp_path):
    for minute in range(14):
        with open_store(tmp_path / "live") as restarted:
            add(restarted, node_power=inlets([minute]))
            risks.update(restarted, at(minute + 0.5))
            live = found(restarted, at(minute + 1))
            compact(restarted)
    add(store, node_power=inlets(range(14)))
    assert live == found(store, at(14))


@pytest.mark.parametrize("mishap", [lambda path: path.unlink(), lambda path: path.write_bytes(b"\x93")])
def test_losing_the_bookmark_changes_nothing(store, mishap):
    add(store, node_power=inlets(range(14)))
    before = found(store, at(14))
    mishap(store.folder / cursor.NAME)
    assert found(store, at(14)) == before


def test_a_fault_that_arrives_late_is_found_and_nothing_is_found_twice(store):
    add(store, node_power=inlets(range(14)))
    before = found(store, at(14))
    add(store, gpu=rows(range(8), node="late", gpu="g", lost=lambda minute: int(minute == 1)))
    after = found(store, at(14))
    assert [risk for risk in after if risk.node != "late"] == before
    assert spans(risk for risk in after if risk.node == "late") == [(at(1) + 10, at(2) + 10)]


def test_another_sensors_health_does_not_end_a_leak(store):
    wet, dry = rows([0], target="cdu", detector="a", leak=1), rows(range(30), target="cdu", detector="b", leak=0)
    add(store, leak_detector=wet + dry)
    assert spans(found(store, at(30))) == [(at(0) + 10, None)]


@pytest.mark.parametrize(("status", "end"), [("ok", at(3)), ("failing", None)])
def test_a_lost_gpu_is_no_risk_once_its_node_no_longer_expects_it(store, status, end):
    others = [{"time": at(2) + second, "node": "n1", "gpu": "new", "lost": 0} for second in range(1, 61)]
    add(store, gpu=rows([0], gpu="g", lost=1) + others, source_health=rows([2], source="gpu_inventory", status=status))
    assert spans(found(store, at(3))) == [(at(0) + 10, end)]


def test_a_real_recording_of_sound_hardware_holds_no_risk(tmp_path):
    replay([EXAMPLE], tmp_path, startup_grace_s=600)
    with open_store(tmp_path) as store:
        assert found(store, max(store.manifest.latest.values())) == []
        assert "versions" in {file.table for file in store.manifest.files}


def test_of_late_rows_a_hard_fault_is_found_at_once_and_the_rest_when_the_minute_ends(store):
    add(store, gpu=rows(range(5), gpu="healthy", lost=0))
    assert found(store, at(4) + 20) == []
    add(store, gpu=rows([3], node="late", gpu="g", lost=1), node_power=inlets([3, 4]))
    assert [risk.kind for risk in found(store, at(4) + 25)] == ["gpu_lost"]
    assert [risk.kind for risk in found(store, at(4) + 30)] == ["gpu_lost"]
    assert {risk.kind for risk in found(store, at(5))} == {"gpu_lost", "hot_air"}


def test_a_backlog_of_one_node_leaves_the_risks_of_the_others(store):
    add(store, gpu=rows(range(14), gpu="g", lost=lambda minute: int(minute >= 12)))
    before = found(store, at(14))
    add(store, gpu=rows(range(14), node="late", gpu="h", lost=lambda minute: int(minute in (2, 13))))
    after = found(store, at(14) + 5)
    assert [risk for risk in after if risk.node != "late"] == before != []
    assert spans(risk for risk in after if risk.node == "late") == [(at(2) + 10, at(3) + 10), (at(13) + 10, None)]
