"""`team_usage` gives what `usage` and `jobs` do, whether its stored days are there, missing or out of date."""

import shutil

import polars as pl
import pytest
from msgspec.structs import replace

from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.housekeeping.result_roll_ups import rebuild_roll_ups, roll_up_results, withdraw
from stallscope_correlator.store.query import team_day_blocks
from stallscope_correlator.store.query.team_day_blocks import BLOCK_S
from stallscope_correlator.store.query.team_days import TeamDays
from stallscope_correlator.store.writer import open_store
from tests.support.history import DAY, HOUR, MIDNIGHT, add, analysed, ask, at

FIRST = MIDNIGHT // BLOCK_S * BLOCK_S
SECOND, END = FIRST + BLOCK_S, FIRST + 2 * BLOCK_S
NOW = END + 2 * DAY
SPAN = f"{at(FIRST + HOUR + 7)}, {at(NOW)}"
JOINED = f"""
    SELECT cluster, team, used.state, sum(gpu_ms), chronic
    FROM usage({SPAN}) AS used LEFT JOIN jobs USING (cluster, job, attempt) GROUP BY ALL
"""


def put(store, job, team, start, end):
    whose = {"cluster": "c", "job": job, "attempt": start, "start_time": start, "end_time": end}
    with store.change() as change:
        records.put(change, Job, [Job(**whose, state="unknown", team=team, seen_time=end or NOW)])
        records.put(change, Grant, [Grant(**whose, node="a", gpus=1 / 7)])


def booked(job, attempt, time, state="working", settled=None):
    whose = {"cluster": attempt and "c", "job": job, "attempt": attempt, "node": "a"}
    return whose | {"time": time, "state": state, "gpu_ms": 5000, "settled": settled or time + 60}


def bring_up_to_date(store):
    upkeep = TeamDays(store, lambda: NOW)
    while upkeep.step():
        pass
    assert team_day_blocks.valid_until(store.snapshot()) == END


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    with open_store(tmp_path_factory.mktemp("history")) as store:
        put(store, "ended", "x", FIRST + 11, SECOND + DAY)
        put(store, "running", "y", FIRST + DAY, None)
        rows = [
            *(booked("ended", FIRST + 11, FIRST + days * DAY + HOUR) for days in (0, 3, 16)),
            booked("ended", FIRST + 11, FIRST + 4 * DAY, "unmeasured"),
            booked("ended", FIRST + 11, SECOND + 5 * DAY, "idle"),
            *(booked("running", FIRST + DAY, time, "storage") for time in (SECOND + DAY, END + HOUR)),
            booked("ended", FIRST + 11, FIRST + 8 * DAY, "storage") | {"chronic": True},
            booked("unknown", FIRST + 5 * DAY, FIRST + 6 * DAY),
            booked("unscheduled", None, FIRST + 7 * DAY, "unmeasured"),
        ]
        add(store, "ledger", rows)
        analysed(store, NOW)
        roll_up_results(store)
        bring_up_to_date(store)
    return store.folder


@pytest.fixture
def store(history, tmp_path):
    with open_store(shutil.copytree(history, tmp_path / "data")) as store:
        yield store


def rebook(store):
    with store.change() as change:
        withdraw(change, "ledger", SECOND, SECOND + 2 * DAY)
        rebuild_roll_ups(change, "ledger", SECOND, SECOND + 2 * DAY)


def lose_the_days(store):
    with store.change() as change:
        change.manifest.files = [file for file in change.manifest.files if file.table != "ledger_days"]


CHANGES = {
    "a job moves to another team": (lambda store: put(store, "ended", "z", FIRST + 11, SECOND + DAY), FIRST),
    "a job is imported": (lambda store: put(store, "new", "z", SECOND + HOUR, SECOND + DAY), SECOND),
    "a long job ends": (lambda store: put(store, "running", "y", FIRST + DAY, NOW - HOUR), FIRST),
    "a running job moves": (lambda store: put(store, "running", "z", FIRST + DAY, None), END),
    "rows come late": (lambda store: add(store, "ledger", [booked("ended", FIRST + 11, SECOND, "cpu", NOW)]), END),
    "history is analysed again": (rebook, FIRST),
    "files are lost": (lose_the_days, FIRST),
}


@pytest.mark.parametrize(("change", "valid_until"), CHANGES.values(), ids=CHANGES)
def test_a_change_shows_at_once_and_after_the_days_are_stored_again(store, change, valid_until):
    change(store)
    assert team_day_blocks.valid_until(store.snapshot()) == valid_until
    expected = set(ask(store, JOINED))
    assert set(ask(store, f"FROM team_usage({SPAN})")) == expected
    if valid_until < END:
        bring_up_to_date(store)
        assert set(ask(store, f"FROM team_usage({SPAN})")) == expected


def test_whole_days_are_read_by_team_unless_several_correlators_stored_them(store):
    [(_, plan)] = ask(store, f"EXPLAIN (ANALYZE, FORMAT JSON) FROM team_usage({SPAN})")
    assert "tables/team_days" in plan
    assert team_day_blocks.valid_until(Snapshot(store.folder, replace(store.manifest, members=("east", "west")))) == 0


def test_a_block_from_before_there_was_chronic_time_gives_the_same_sums(store):
    [block] = store.snapshot().files("team_days", SECOND, SECOND)
    pl.read_parquet(store.folder / block.path).drop("chronic").write_parquet(store.folder / block.path)
    assert team_day_blocks.valid_until(store.snapshot()) == END
    assert set(ask(store, f"FROM team_usage({SPAN})")) == set(ask(store, JOINED))


def test_it_looks_hourly_and_stores_a_block_at_a_time(store):
    now = [NOW]
    upkeep = TeamDays(store, lambda: now[0])
    upkeep.step()
    put(store, "ended", "z", FIRST + 11, SECOND + DAY)
    reached = []
    for now[0] in NOW + HOUR - 1, NOW + HOUR, NOW + HOUR:
        upkeep.step()
        reached.append(team_day_blocks.valid_until(store.snapshot()))
    assert reached == [FIRST, SECOND, END]
