from collections import Counter

import pytest

from stallscope_correlator.store import damage
from stallscope_correlator.store.housekeeping.result_roll_ups import rebuild_roll_ups, roll_up_results, withdraw
from tests.support.history import DAY, HOUR, MIDNIGHT, MINUTE, add, analysed, ask, at

T = MIDNIGHT
BY_STATE = f"SELECT state, sum(gpu_ms) FROM usage({at(T)}, {at(T + 3 * DAY)}) GROUP BY ALL ORDER BY ALL"


def book(store, state, since, until):
    rows = [{"time": minute, "settled": minute + MINUTE} for minute in range(since, until, MINUTE)]
    add(store, "ledger", [row | {"job": "1", "node": "a", "state": state, "gpu_ms": 1} for row in rows])
    analysed(store, until)


def test_hours_and_days_follow_a_rerun(store):
    book(store, "working", T, T + 2 * DAY + HOUR)
    roll_up_results(store)
    assert ask(store, "SELECT count(*) FROM stored.ledger_hours") == [(48,)]

    with store.change() as change:
        change.withdraw_after(T + DAY + 90 * MINUTE)
    assert ask(store, BY_STATE) == [("working", 1530)]
    book(store, "storage", T + DAY + 90 * MINUTE, T + 2 * DAY + HOUR)
    assert ask(store, BY_STATE) == [("storage", 1410), ("working", 1530)]
    roll_up_results(store)
    assert ask(store, BY_STATE) == [("storage", 1410), ("working", 1530)]


@pytest.mark.parametrize("which", [slice(1, 2), slice(-1, None), slice(None)], ids=["an old one", "the last", "all"])
@pytest.mark.parametrize("tables", [["ledger_hours"], ["ledger_days"], ["ledger_days", "ledger_hours"]], ids=str)
def test_lost_files_of_hours_and_days_are_added_up_again(store, tables, which):
    for since in range(T, T + 3 * DAY, 18 * HOUR):
        book(store, "working", since, since + 18 * HOUR)
        roll_up_results(store)

    def stored():
        files = (file for table in tables for file in store.manifest.files.of(table))
        return Counter(row for file in files for row in store.snapshot().scan(file).collect().rows())

    before = stored()
    lost = [file for table in tables for file in store.manifest.files.of(table)[which]]
    for file in lost:
        (store.folder / file.path).unlink()
    damage.drop_from_manifest(store, lost, now=T + 3 * DAY)
    assert lost
    assert stored() == before
    assert ask(store, BY_STATE) == [("working", 3 * DAY // MINUTE)]


def test_a_silence_that_is_booked_a_day_later_counts_in_its_own_hour(store):
    book(store, "working", T, T + DAY + HOUR)
    roll_up_results(store)
    add(
        store,
        "ledger",
        [{"time": T, "job": "1", "node": "a", "state": "unmeasured", "gpu_ms": 7, "settled": T + 2 * DAY}],
    )
    first_hour = f"SELECT sum(gpu_ms) FROM usage({at(T)}, {at(T + HOUR)})"
    assert ask(store, first_hour) == [(67,)]
    analysed(store, T + 2 * DAY + HOUR)
    roll_up_results(store)
    assert ask(store, first_hour) == [(67,)]
    assert ask(store, BY_STATE) == [("unmeasured", 7), ("working", 1500)]


def test_the_timeline_has_the_same_minutes_before_and_after_folding(store):
    seconds = [
        {"time": T + each, "settled": T + (each + 36) // 60 * 60 + 60, "progress": each % 2} for each in range(HOUR)
    ]
    add(store, "timeline", [row | {"job": "1", "state": "working"} for row in seconds])
    minutes = "SELECT epoch(time), seconds, progress, progress_min FROM timeline_minutes ORDER BY time"
    expected = [(minute, 60, 0.5, 0) for minute in range(T, T + HOUR, MINUTE)]
    assert ask(store, minutes) == expected
    analysed(store, T + 30 * MINUTE)
    roll_up_results(store)
    assert ask(store, "SELECT count(*) FROM stored.timeline_minutes") == [(20,)]
    assert ask(store, minutes) == expected


@pytest.mark.parametrize(("after", "until"), [(90, 150), (23 * 60 + 58, 24 * 60 + 6), (47 * 60, 49 * 60)])
def test_replaced_minutes_are_folded_again_and_no_others_change(store, after, until):
    def roll_ups():
        return [ask(store, f"{store.snapshot().select(each)} ORDER BY ALL") for each in ("ledger_hours", "ledger_days")]

    after, until = T + after * MINUTE, T + until * MINUTE
    book(store, "working", T, T + 2 * DAY + HOUR)
    roll_up_results(store)
    before = roll_ups()
    with store.change() as change:
        withdraw(change, "ledger", after, until)
    book(store, "storage", after, until)
    with store.change() as change:
        rebuild_roll_ups(change, "ledger", after, until)
    rebuilt = roll_ups()
    with store.change() as change:
        change.manifest.files = [file for file in change.manifest.files if file.table == "ledger"]
    roll_up_results(store)
    assert rebuilt == roll_ups() != before
