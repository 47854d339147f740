import shutil
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from stallscope_correlator.app.cli import main
from stallscope_correlator.inputs.ingest.flush import flush_log
from stallscope_correlator.inputs.ingest.write_ahead_log import WriteAheadLog
from stallscope_correlator.serving.reports.results import results
from stallscope_correlator.store import backup, indexing, manifest
from stallscope_correlator.store.compaction import FILES_PER_MERGE, MOST_MERGES, compact
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support.scenes import BEGAN

V2 = Path(__file__).parents[2] / "formats" / "v2" / "data"


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(V2, tmp_path / "data")


def stallscope(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "lock")
    return {str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mode & 0o770) for path in files}


def add_rows(store, count, **how):
    with store.change() as change:
        for second in range(count):
            time = pl.from_epoch(pl.lit(BEGAN + second)).dt.replace_time_zone("UTC")
            change.add_rows("tcp", pl.select(time=time, node=pl.lit("n1")), **how)


def answers(folder):
    """With the rows that were still in the log."""
    with open_store(folder) as store:
        flush_log(WriteAheadLog(folder / "log", store.manifest.stored_segment), store)
    with open_views(folder) as views:
        return results(views), views.sql("FROM gpu ORDER BY time").fetchall(), views.sql("FROM incidents").fetchall()


def test_a_restore_has_all_that_matters_and_gives_the_same_answers(data, tmp_path):
    for name in ("delivered/a.json", "audit/refusals.jsonl", "spool/1.batch", "tables/gpu/stray", "a.unfinished"):
        (data / name).parent.mkdir(exist_ok=True)
        (data / name).touch(0o600)
    assert stallscope("backup", tmp_path / "backup", "--data", data).exit_code == 0
    assert stallscope("restore", tmp_path / "backup", "--data", tmp_path / "restored").exit_code == 0

    left_out = {name for name, _ in contents(data).items() - contents(tmp_path / "restored").items()}
    assert left_out == {"spool/1.batch", "tables/gpu/stray", "a.unfinished"}
    assert (found := answers(tmp_path / "restored")) == answers(data)
    assert (len(found[0].stalls), len(found[1]) > 105) == (1, True)


def test_files_that_are_merged_and_swept_in_the_middle_are_made_up_for(tmp_path):
    class Interrupted(type(tmp_path)):
        """The correlator gets to work when the first listed file is about to be copied."""

        def __truediv__(self, name):
            if str(name).endswith(".parquet"):
                compact(store)
                store.sweep(grace_s=0)
            return Path(self) / name

    with open_store(tmp_path / "data") as store:
        add_rows(store, FILES_PER_MERGE)
        copied = backup.copy(Interrupted(store.folder), tmp_path / "backup")
    [merged] = manifest.read(tmp_path / "backup").files
    assert (merged.rows, copied.faulty) == (FILES_PER_MERGE, [])
    assert contents(tmp_path / "backup").keys() == {"manifest.json", merged.path}


def test_a_later_backup_links_to_intact_files_and_stands_alone(tmp_path):
    with open_store(data := tmp_path / "data") as store:
        add_rows(store, indexing.FEWEST_AT_ONCE, merges=MOST_MERGES, stage="rolled_up")
        indexing.index(store)
        assert store.manifest.indexes
    stallscope("backup", tmp_path / "first", "--data", data)
    min(tmp_path.glob("first/tables/tcp/*.parquet")).write_text("rotten")
    stallscope("backup", tmp_path / "second", "--link", tmp_path / "first", "--data", data)
    links = [path.stat().st_nlink for path in sorted(tmp_path.glob("second/tables/tcp/*.parquet"))]
    assert links == [1] + [2] * (indexing.FEWEST_AT_ONCE - 1)
    shutil.rmtree(tmp_path / "first")
    assert contents(tmp_path / "second") == contents(data)


def test_a_faulty_file_is_named_and_the_rest_is_copied(data, tmp_path):
    [gone] = data.glob("tables/gpu/*")
    gone.unlink()
    done = stallscope("backup", tmp_path / "backup", "--data", data)
    assert (done.exit_code, gone.name in done.output) == (1, True)
    assert contents(tmp_path / "backup").keys() == contents(data).keys()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("backup {data}/inside --data {data}", "lies inside"),
        ("backup {tmp} --data {data}", "is not empty"),
        ("restore {v2} --data {data}", "is not empty"),
        ("restore {tmp} --data {tmp}/new", "holds no stallscope data"),
    ],
)
def test_nothing_is_ever_overwritten(data, tmp_path, words, message):
    before = contents(tmp_path)
    done = stallscope(*(word.format(data=data, tmp=tmp_path, v2=V2) for word in words.split()))
    assert (done.exit_code, message in done.output, contents(tmp_path) == before) == (1, True, True)
