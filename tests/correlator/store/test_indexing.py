import os

import polars as pl
import pytest
from msgspec.structs import replace

from stallscope_collector.clock import DAY
from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings.retention import RetentionSettings
from stallscope_correlator.store import manifest
from stallscope_correlator.store.compaction import MOST_MERGES
from stallscope_correlator.store.housekeeping.retention import Retention
from stallscope_correlator.store.indexing import FEWEST_AT_ONCE, FILES_PER_INDEX, index
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.schemas import conform
from stallscope_correlator.store.writer import open_store

START = 1_790_000_000


def row(time):
    return conform("host", pl.DataFrame({"time": [time], "node": ["n1"]}))


def with_history(store, files):
    """One for each second before `START`. They are links to one file, whose row is at `START`."""
    with store.change() as change:
        change.add_rows("host", row(START), MOST_MERGES, "rolled_up")
        file = change.manifest.loose[-1]
        for time in range(START - files + 1, START):
            os.link(store.folder / file.path, store.folder / (path := f"tables/host/{time}-link.parquet"))
            change.manifest.files.append(replace(file, path=path, first=time, last=time))
    index(store)


def count(folder):
    with open_views(folder) as views:
        return views.sql("SELECT count(*) FROM host").fetchall()[0][0]


def on_disk(folder):
    return {str(path.relative_to(folder)) for path in folder.glob("tables/*/*")}


def test_provisional_results_stay_out_of_indexes_however_large(tmp_path):
    with open_store(tmp_path) as store:
        with store.change() as change:
            change.save_state(START, b"")
            for settled in range(START - FEWEST_AT_ONCE, START + 2):
                change.add_rows("ledger", conform("ledger", pl.DataFrame({"time": [START], "settled": [settled]})))
            change.manifest.files = [replace(file, merges=MOST_MERGES) for file in change.manifest.files]
        index(store)
        assert [file.last for file in store.manifest.loose] == [START + 1]


def test_starting_changing_and_reading_the_present_open_no_index(tmp_path):
    with open_store(tmp_path / "first") as store:
        with_history(store, 2 * FILES_PER_INDEX + 50)
    assert (tmp_path / "first" / manifest.NAME).stat().st_size < 1000
    folder = (tmp_path / "first").rename(tmp_path / "uncached")
    for path in folder.rglob("*.index"):
        path.write_text("unreadable")

    with pytest.raises(UserError, match=r"\.index is damaged"), open_store(folder) as store:  # noqa: PT012
        with store.change() as change:
            change.add_rows("host", row(START + 5))
            change.manifest.latest["n1"] = START + DAY
        Retention(store, RetentionSettings(), lambda: START + DAY).apply()
        present = [file.first for file in store.snapshot().files("host", START + 1)]
        store.snapshot().files("host")
    assert present == [START + 5]


def test_an_indexed_part_is_read_and_removed_like_any_other(tmp_path):
    with open_store(tmp_path) as store:
        with_history(store, 20)
        assert (store.manifest.loose, len(store.manifest.files), count(tmp_path)) == ([], 20, 20)
        with store.change() as change:
            [file] = change.manifest.files.of("host", START - 3, START - 3)
            assert len(change.take_rows(file)) == 1
            with pytest.raises(ValueError, match="is not in the manifest"):
                change.manifest.files.remove(file)
        with store.change() as change:
            change.manifest.files = [file for file in change.manifest.files if file.first > START - 10]
    assert count(tmp_path) == 9
    assert on_disk(tmp_path) == manifest.read(tmp_path).paths()


def test_the_newest_index_is_filled_up_and_what_may_change_stays_out(tmp_path):
    with open_store(tmp_path) as store:
        with_history(store, 20)
        with store.change() as change:
            for time in range(START + 1, START + 17):
                change.add_rows("host", row(time), MOST_MERGES, "rolled_up")
                change.add_rows("host", row(time), MOST_MERGES, "new")
                change.add_rows("host", row(time), 0, "rolled_up")
        index(store)
        assert ([each.files for each in store.manifest.indexes], len(store.manifest.loose)) == ([36], 32)


def test_what_a_crash_left_is_deleted_and_what_is_being_written_is_not(tmp_path):
    with open_store(tmp_path) as store:
        with_history(store, 20)
    (tmp_path / "staged/old").mkdir(parents=True)
    (tmp_path / "staged/recent").mkdir()
    (tmp_path / "tables/host/stray.parquet").touch()
    for left in "tables/host/stray.parquet", "staged/old":
        os.utime(tmp_path / left, (0, 0))
    with open_store(tmp_path):
        (tmp_path / "tables/host/coming.parquet").touch()
    assert on_disk(tmp_path) - manifest.read(tmp_path).paths() == {"tables/host/coming.parquet"}
    assert [path.name for path in (tmp_path / "staged").iterdir()] == ["recent"]
