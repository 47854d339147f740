"""Background work is merged into what the writer has published meanwhile, or else is dropped whole."""

import polars as pl
import pytest

from stallscope_correlator.store.background import BackgroundStore, OutdatedError
from stallscope_correlator.store.writer import open_store
from tests.support.history import MIDNIGHT


def add(change, second):
    change.append("tcp", pl.DataFrame({"time": [MIDNIGHT + second], "node": "n1"}))


def seconds(store):
    return sorted(file.first - MIDNIGHT for file in store.manifest.files)


def drop_first_file(change):
    change.manifest.files.remove(change.manifest.loose[0])


def withdraw_newest_state(change):
    change.withdraw_after(60)


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as store:
        with store.change() as change:
            add(change, 1)
            for until in 60, 120:
                change.save_state(until, b"old")
        yield store
    on_disk = {
        str(path.relative_to(tmp_path)) for pattern in ("tables/*/*", "states/*") for path in tmp_path.glob(pattern)
    }
    assert on_disk == store.manifest.paths()


def test_edits_of_different_things_are_all_kept(store):
    with BackgroundStore(store).change() as slow:
        drop_first_file(slow)
        add(slow, 2)
        slow.save_state(120, b"new")
        slow.manifest.raw_from = 7
        with store.change() as quick:
            add(quick, 3)
            quick.save_state(180, b"newest")
            quick.manifest.stored_segment = 9
        assert seconds(store) == [1, 3]
    found = store.manifest
    assert (seconds(store), found.raw_from, found.stored_segment) == ([2, 3], 7, 9)
    assert [store.snapshot().read(found.states[until]) for until in (60, 120, 180)] == [b"old", b"new", b"newest"]


@pytest.mark.parametrize(
    ("slow_edit", "quick_edit"),
    [
        pytest.param(drop_first_file, drop_first_file, id="one file"),
        pytest.param(*(lambda change: change.save_state(120, b"new"),) * 2, id="one state"),
        pytest.param(
            lambda change: change.manifest.analyse_from(5),
            lambda change: change.manifest.analyse_from(6),
            id="one field",
        ),
        pytest.param(lambda change: None, withdraw_newest_state, id="results are withdrawn"),
    ],
)
def test_a_conflict_publishes_nothing_of_the_background_work(slow_edit, quick_edit, store):
    with pytest.raises(OutdatedError), BackgroundStore(store).change() as slow:  # noqa: PT012
        add(slow, 2)
        slow_edit(slow)
        with store.change() as quick:
            quick_edit(quick)
    assert store.manifest is quick.manifest


def test_a_state_that_the_writer_has_thinned_out_stays_away(store):
    with BackgroundStore(store).change() as slow:
        slow.save_state(60, b"new")
        with store.change() as quick:
            del quick.manifest.states[60]
    assert [*store.manifest.states] == [120]


def test_work_that_fails_leaves_nothing(store):
    with pytest.raises(ZeroDivisionError), BackgroundStore(store).change() as slow:  # noqa: PT012
        add(slow, 2)
        raise ZeroDivisionError
    assert seconds(store) == [1]
