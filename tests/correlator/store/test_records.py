import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from msgspec.structs import replace

from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store import inbox, manifest, records
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.writer import open_store
from tests.support.commands import eventually
from tests.support.scenes import BEGAN, phase, store_scenes

RUNNING = Job(cluster="c", job="7", attempt=100, state="running", start_time=110, owner="u1", reason="Prolog")
ENDED = Job(cluster="c", job="7", attempt=100, state="failed", start_time=110, end_time=200, reason="")


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as opened:
        yield opened


def put(store, *given):
    with store.change() as change:
        return records.put(change, type(given[0]), given)


def stored(store, kind=Job):
    return sorted(records.active(store.snapshot(), kind, after=0), key=lambda record: record.start_time)


def test_a_later_record_keeps_what_it_does_not_say_and_clears_what_it_leaves_empty(store):
    put(store, RUNNING)
    put(store, ENDED)
    assert stored(store) == [replace(ENDED, owner="u1", reason=None)]


def test_an_old_export_or_a_repeat_changes_nothing(store):
    put(store, ENDED)
    before = store.manifest
    assert (put(store, ENDED), put(store, RUNNING), store.manifest) == (0, 0, before)


def test_a_record_is_found_after_its_file_was_merged(store):
    for number in range(30):
        put(store, replace(ENDED, attempt=100 + number), replace(RUNNING, job="8", seen_time=number))
        compact(store)
    put(store, replace(ENDED, attempt=103, state="timeout"))
    states = {(job.job, job.attempt): job.state for job in stored(store)}
    assert (len(stored(store)), states["7", 103], states["7", 104], states["8", 100]) == (
        31,
        "timeout",
        "failed",
        "running",
    )


def test_restating_ends_what_changed_or_went_and_spares_other_clusters(store):
    def restate(now, cluster, **states):
        nodes = [NodeState(cluster=cluster, node=node, state=state, reason="") for node, state in states.items()]
        with store.change() as change:
            records.restate(change, NodeState, nodes, now, cluster=cluster)

    restate(5, "other", x="down")
    restate(10, "c", a="available", b="available")
    restate(20, "c", a="available", b="drained")
    restate(20, "c", a="available", b="down")
    restate(30, "c", b="down")
    assert sorted((each.node, each.start_time, each.end_time, each.state) for each in stored(store, NodeState)) == [
        ("a", 10, 30, "available"),
        ("b", 10, 20, "available"),
        ("b", 20, 21, "drained"),
        ("b", 21, None, "down"),
        ("x", 5, None, "down"),
    ]


def test_a_grant_has_only_the_time_that_it_changes_analysed_again(tmp_path):
    store_scenes(tmp_path, n1=phase("resnet", 20))
    grant = Grant(cluster="c", job="7", attempt=1, node="n1", gpus=1, start_time=BEGAN + 5)
    with open_store(tmp_path) as store:

        def reanalysed_from(record):
            store.manifest.unanalysed_from = None
            put(store, record)
            return store.manifest.unanalysed_from

        assert reanalysed_from(replace(grant, job="last year", start_time=5, end_time=9)) is None
        assert reanalysed_from(grant) == BEGAN + 6
        assert reanalysed_from(replace(grant, end_time=BEGAN + 15)) == BEGAN + 16


def test_records_reach_a_directory_that_a_correlator_is_writing_to(store):
    def command():
        with inbox.recording(store.folder) as post:
            post(Job, records.as_frame(Job, [RUNNING]))

    (thread := threading.Thread(target=command)).start()
    while thread.is_alive():
        inbox.collect(store)
    assert (stored(store), list((store.folder / inbox.FOLDER).iterdir())) == ([RUNNING], [])


def test_a_command_that_fails_publishes_nothing(tmp_path):
    def command():
        with inbox.recording(tmp_path) as post:
            post(Job, records.as_frame(Job, [RUNNING]))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        command()
    assert not manifest.read(tmp_path).files


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("2.jobs", lambda path: path.write_bytes(b"PAR1 and no more")),
        ("2.jobs", pl.DataFrame({"attempt": ["first"]}).write_parquet),
        ("2.of_a_later_release", pl.DataFrame({"job": ["1"]}).write_parquet),
    ],
)
def test_a_parcel_that_cannot_be_read_is_set_aside_whole_and_holds_up_no_other(store, name, write, caplog):
    for number in "12":
        (parcel := store.folder / f"inbox/{number}.ready").mkdir(parents=True)
        records.as_frame(Job, [replace(RUNNING, job=number)]).write_parquet(parcel / "1.jobs")
    write(store.folder / "inbox/1.ready" / name)
    inbox.collect(store)
    assert [each.job for each in records.active(store.snapshot(), Job)] == ["2"]
    assert {path.name for path in store.folder.glob("inbox/1.unreadable/*")} == {"1.jobs", name}
    assert f"1.unreadable are left out: {name}" in caplog.text


def test_a_command_is_told_that_its_parcel_was_set_aside(store):
    def command():
        with inbox.recording(store.folder) as post:
            post(Job, pl.DataFrame({"attempt": ["first"]}))

    with ThreadPoolExecutor(1) as beside:
        posted = beside.submit(command)
        eventually(lambda: inbox.collect(store) or posted.done())
    with pytest.raises(UserError, match="could not read the records"):
        posted.result()
