import polars as pl

from stallscope_correlator.app.server.gpu_time_metrics import MOST_TEAMS, OTHERS, GpuTimeCounter
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store import records
from stallscope_correlator.store.writer import open_store

T, TEAMS = 1_800_000_000, MOST_TEAMS + 10


def test_each_minute_counts_once_and_the_series_are_bounded(tmp_path):
    keys = [{"cluster": "c", "job": str(number), "attempt": T} for number in range(TEAMS)]
    counter, span = GpuTimeCounter(T), {"start_time": T, "end_time": T + 120}
    with open_store(tmp_path) as store:
        with store.change() as change:
            records.put(change, Job, (Job(**key, **span, state="completed", team=f't"{key["job"]}') for key in keys))
            records.put(change, Grant, (Grant(**key, **span, node="n", gpus=1) for key in keys))
        for minute in (T, T + 60):
            with store.change() as change:
                booked = {"node": "n", "state": "working", "gpu_ms": 45_000, "time": minute, "settled": minute + 60}
                change.append("ledger", pl.DataFrame([key | booked for key in keys]))
                change.save_state(minute + 60, b"")
            counter.update(store.snapshot())
            counter.update(store.snapshot())
    [family] = counter.collect()
    seconds = {(each.labels["team"], each.labels["state"]): each.value for each in family.samples}
    assert len({team for team, _ in seconds}) == MOST_TEAMS + 1
    assert (seconds[OTHERS, "working"], seconds[OTHERS, "unmeasured"], seconds[OTHERS, "storage"]) == (900, 300, 0)
    assert sum(seconds.values()) == 120 * TEAMS
