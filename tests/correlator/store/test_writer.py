import polars as pl
import pytest

from stallscope_collector.errors import UserError
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import READERS_GRACE_S, Store, open_store

ROW = pl.DataFrame({"time": [1_790_000_000], "node": ["n1"]})


def count(folder):
    with open_views(folder) as views:
        return views.sql("SELECT count(*) FROM host").fetchall()[0][0]


def parquet_files(folder):
    return list(folder.rglob("*.parquet"))


def test_a_change_is_seen_only_when_it_is_whole(tmp_path):
    with open_store(tmp_path) as store:
        with store.change() as change:
            change.append("host", ROW)
            assert count(tmp_path) == 0
        assert count(tmp_path) == 1


def test_a_change_that_fails_leaves_nothing(tmp_path):
    def append_and_fail(change):
        change.append("host", ROW)
        raise OSError

    with open_store(tmp_path) as store, pytest.raises(OSError), store.change() as change:  # noqa: PT011
        append_and_fail(change)
    assert (count(tmp_path), parquet_files(tmp_path)) == (0, [])


def test_a_file_outlives_its_place_in_the_manifest_for_readers_sake(tmp_path):
    with open_store(tmp_path) as store, store.change() as change:
        change.append("host", ROW)
    now = [0]
    store = Store(tmp_path, monotonic=lambda: now[0])
    with open_views(tmp_path) as earlier_reader:
        with store.change() as change:
            change.take_rows(store.manifest.loose[0])
        store.sweep()
        assert earlier_reader.sql("SELECT node FROM host").fetchall() == [("n1",)]
    now[0] = READERS_GRACE_S
    store.sweep()
    assert parquet_files(tmp_path) == []


def test_a_folder_whose_name_means_something_to_sql_or_a_glob(tmp_path):
    folder = tmp_path / "it's [a]* node=x"
    with open_store(folder) as store, store.change() as change:
        change.append("host", ROW)
    with open_views(folder) as views:
        assert views.sql("SELECT node FROM host").fetchall() == [("n1",)]


def test_there_is_one_writer(tmp_path):
    with open_store(tmp_path), pytest.raises(UserError, match="in use by another"), open_store(tmp_path):
        pass


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("manifest.json", '{"version": 9, "parts": "new"}', "format version 9"),
        ("manifest.json", '{"version": 1, "par', "is damaged"),
        ("tables/mine.csv", "a,b", "choose another data directory"),
    ],
)
def test_a_folder_that_cannot_be_understood_is_refused_untouched(name, content, message, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message), open_store(tmp_path):
        pass
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == [content]
