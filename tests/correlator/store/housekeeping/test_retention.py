from functools import reduce
from itertools import accumulate

import msgspec
import pytest

from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.common.settings.retention import RetentionSettings
from stallscope_correlator.store.housekeeping import retention_clock
from stallscope_correlator.store.housekeeping.result_roll_ups import roll_up_results
from stallscope_correlator.store.housekeeping.retention import GIB, Retention
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.manifest import RetentionClock
from tests.support.history import DAY, HOUR, MIDNIGHT, add, analysed, ask

T = MIDNIGHT
TODAY = T + 20 * DAY
RAW_DAYS = f"SELECT DISTINCT (epoch(time)::BIGINT - {T}) // {DAY} FROM disk ORDER BY ALL"
READS = "SELECT sum(reads) FROM disk_{}"


def measure(store, day, seconds=range(1, 11)):
    rows = [{"time": T + day * DAY + second, "node": node} for second in seconds for node in ("a.example.org", "b")]
    add(store, "disk", [row | {"interval_ms": 1000, "reads": 1} for row in rows])


def fill(store, days=(0, 10, 20)):
    for day in days:
        measure(store, day)
        roll_up(store)
    analysed(store, TODAY)


def retain(store, now=TODAY, **settings):
    """As a correlator does over more than an hour."""
    retention = Retention(store, RetentionSettings(**settings), lambda: now)
    for _ in range(2):
        while retention.apply():
            pass
        now += HOUR


def stall(store, cause, start):
    whose = {"job": cause, "settled": start + 60}
    add(store, "stalls", [whose | {"cause": cause, "start_time": start, "end_time": start + 10}])
    add(store, "ledger", [whose | {"time": start, "node": "a", "state": cause, "gpu_ms": 1}])


def test_the_first_removal_is_announced_an_hour_ahead(store, caplog):
    fill(store)
    now = TODAY
    retention = Retention(store, RetentionSettings(), lambda: now)
    assert not retention.apply()
    assert "older than 14 days will be removed" in caplog.text
    now += HOUR
    assert retention.apply()
    assert ask(store, RAW_DAYS) == [(10,), (20,)]
    assert store.manifest.raw_from == T + 11
    assert ask(store, READS.format("minutes")) == [(60,)]


def test_nothing_goes_before_it_is_rolled_up_and_analysed(store):
    measure(store, 0)
    measure(store, 20)
    analysed(store, TODAY)
    retain(store, disk_budget_gib=1e-9)
    roll_up(store)
    with store.change() as change:
        change.manifest.unanalysed_from = T + 5
    retain(store, disk_budget_gib=1e-9)
    assert ask(store, RAW_DAYS) == [(0,), (20,)]


def test_rows_of_an_incidents_nodes_are_kept_with_a_margin(store):
    measure(store, 0, range(0, 4 * HOUR, 60))
    stall(store, "storage", T + HOUR)
    stall(store, "checkpoint", T + 3 * HOUR)
    fill(store, days=[20])
    retain(store, incident_margin_s=120)
    kept = ask(store, f"SELECT node, epoch(time) - {T + HOUR} FROM disk WHERE epoch(time) < {TODAY} ORDER BY ALL")
    assert kept == [("a.example.org", second) for second in (-120, -60, 0, 60, 120)]
    roll_up(store)
    assert ask(store, READS.format("hours")) == [(500,)]


def test_the_timeline_outlives_its_seconds(store):
    stall(store, "storage", T)
    add(store, "timeline", [{"time": T, "job": job, "state": "working", "settled": T + 60} for job in ("storage", "2")])
    add(store, "timeline", [{"time": TODAY - HOUR, "job": "3", "state": "working", "settled": TODAY - HOUR + 60}])
    fill(store)
    roll_up_results(store)
    retain(store)
    assert ask(store, "SELECT job FROM timeline ORDER BY job") == [("3",), ("storage",)]
    assert ask(store, "SELECT job, seconds FROM timeline_minutes ORDER BY job") == [("2", 1), ("3", 1), ("storage", 1)]


@pytest.mark.parametrize("minute_days", [397, 15])
def test_a_row_for_a_time_that_was_removed_adds_to_the_roll_ups(store, minute_days):
    fill(store)
    retain(store, minute_days=minute_days)
    measure(store, 0, [30])
    roll_up(store)
    retain(store, minute_days=minute_days)
    assert ask(store, "SELECT reads FROM disk_hours WHERE node = 'b' ORDER BY time") == [(11,), (10,), (10,)]
    assert ask(store, READS.format("minutes")) == [(62 if minute_days > 20 else 40,)]
    assert ask(store, RAW_DAYS) == [(10,), (20,)]


def test_a_budget_removes_the_oldest_raw_rows_and_says_so(store, caplog):
    fill(store, days=(15, 10, 18, 20))
    used = sum((store.folder / path).stat().st_size for path in store.manifest.paths())
    retain(store, disk_budget_gib=(used - 1) / GIB)
    assert ask(store, RAW_DAYS) == [(15,), (18,), (20,)]
    assert "because of disk_budget_gib" in caplog.text
    found = ask(store, "SELECT resolution, reason, epoch(before_time), bytes > 0 FROM removals")
    assert found == [("raw", "disk_budget", T + 10 * DAY + 11, True)]


def test_a_state_that_is_missing_takes_nothing_of_the_budget(store):
    fill(store)
    [state] = store.manifest.states.values()
    (store.folder / state).unlink()
    retain(store, raw_days=30, disk_budget_gib=sum(file.bytes for file in store.manifest.files) / GIB)
    assert ask(store, RAW_DAYS) == [(0,), (10,), (20,)]


def test_a_budget_that_cannot_be_met_leaves_history_alone(store, caplog):
    fill(store)
    retain(store, disk_budget_gib=1e-9)
    assert ask(store, RAW_DAYS) == [(20,)]
    assert ask(store, READS.format("minutes")) == [(60,)]
    assert caplog.text.count("no raw rows can be removed") == 1


def test_the_pipeline_rolls_up_and_removes_but_not_by_a_wrong_clock(store):
    for day in (0, 10, 20):
        measure(store, day)
    now = TODAY + 999 * DAY
    pipeline = Pipeline(store, 600, lambda: now, RetentionSettings())
    pipeline.cycle()
    now += HOUR
    pipeline.cycle()
    assert pipeline.failures.total() == 0
    assert ask(store, RAW_DAYS) == [(10,), (20,)]
    assert ask(store, READS.format("hours")) == [(60,)]


def test_a_step_of_the_clock_that_agents_follow_is_not_age_even_after_a_restart(store, caplog):
    fill(store, days=(10, 20))
    retain(store)
    measure(store, 999)
    roll_up(store)
    analysed(store, T + 999 * DAY)
    retain(store, T + 999 * DAY)
    retain(store, T + 999 * DAY + 2 * HOUR)
    assert ask(store, RAW_DAYS) == [(10,), (20,), (999,)]
    assert caplog.text.count("has jumped from 2024-10-24 00:00:10+00:00 to 2027-") == 1


def test_a_step_of_the_clock_is_doubted_in_a_directory_that_retention_has_never_seen(store):
    fill(store, days=(10, 20))
    now = T + 999 * DAY
    retention = Retention(store, RetentionSettings(), lambda: now)
    measure(store, 999)
    roll_up(store)
    analysed(store, now)
    retention.apply()
    now += HOUR
    assert not retention.apply()
    assert ask(store, RAW_DAYS) == [(10,), (20,), (999,)]


@pytest.mark.parametrize(
    ("days", "believed"),
    [
        pytest.param([1, 366, 367], 1, id="two leaps"),
        pytest.param([1, 366, 366 - 1 / 24], 1 - 1 / 24, id="a small step back"),
        pytest.param([1, 366, 2], 2, id="set right"),
        pytest.param([1, 366, 2, 367], 2, id="wrong again"),
    ],
)
def test_the_day_that_is_believed(days, believed):
    assert retention_clock.trusted_time(reduce(turned, days, RetentionClock())) == pytest.approx(believed * DAY)


def test_a_leap_is_believed_once_raw_rows_would_have_gone_anyway():
    hours = list(accumulate((366 + hour / 24 for hour in range(14 * 24 + 1)), turned, initial=RetentionClock(DAY)))
    assert [retention_clock.trusted_time(each) for each in hours[-2:]] == [15 * DAY - HOUR, 380 * DAY]


def turned(calendar, day):
    return retention_clock.advanced_to(calendar, round(day * DAY), distrust_s=14 * DAY)


def test_minutes_cannot_go_before_their_raw_rows():
    with pytest.raises(msgspec.ValidationError, match=r"raw_days \(30\), minute_days \(7\)"):
        msgspec.convert({"raw_days": 30, "minute_days": 7}, RetentionSettings)
