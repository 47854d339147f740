import shutil
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from stallscope_collector.errors import UserError
from stallscope_correlator.analysis.driver import analyse_all
from stallscope_correlator.app.cli import main
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.serving.reports.results import results
from stallscope_correlator.store import damage
from stallscope_correlator.store.compaction import FILES_PER_MERGE
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.scrubber import BYTES_PER_OPENING, BYTES_PER_STEP, MOST_MISSING, Scrubber
from stallscope_correlator.store.writer import open_store
from tests.support.scenes import BEGAN, between, phase, store_scenes

V2 = Path(__file__).parents[2] / "formats" / "v2" / "data"


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as opened:
        yield opened


def with_files(store, count):
    """Copies of one file of two rows."""
    with store.change() as change:
        change.append("tcp", pl.DataFrame({"time": [BEGAN, BEGAN + 1], "node": "n1", "retransmits": 7}))
        [file] = change.manifest.files
        for _ in range(count - 1):
            change.add_file(file, (store.folder / file.path).read_bytes())
    return [store.folder / file.path for file in store.manifest.files]


def flip(path, at=50):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


def reported(folder):
    with open_views(folder) as views:
        return views.sql("SELECT table_name, reason, rows FROM damaged_files ORDER BY ALL").fetchall()


def verify(folder, *flags):
    return CliRunner().invoke(main, ["verify", "--data", str(folder), *flags])


def test_a_flipped_bit_is_noticed_anywhere(store):
    [path], [file] = with_files(store, 1), store.manifest.files
    for at in range(0, path.stat().st_size, 97):
        flip(path, at)
        assert not damage.is_intact(store.folder, file)
        flip(path, at)
    assert damage.is_intact(store.folder, file)


def test_a_merge_goes_on_without_a_file_that_is_cut_and_one_that_is_gone(store, caplog):
    pipeline = Pipeline(store, 600, lambda: BEGAN)
    pipeline.cycle()
    cut, gone, *_ = with_files(store, FILES_PER_MERGE + 2)
    cut.write_bytes(left := cut.read_bytes()[:-9])
    gone.unlink()
    pipeline.cycle()
    failures = pipeline.failures.copy()
    pipeline.cycle()

    assert pipeline.failures == failures
    assert [file.rows for file in store.manifest.files.of("tcp")] == [2 * FILES_PER_MERGE]
    assert reported(store.folder) == [("tcp", "damaged", 2), ("tcp", "missing", 2)]
    assert [path.read_bytes() for path in (store.folder / "damaged").iterdir()] == [left]
    assert f"{cut} is damaged; going on without its 2 rows" in caplog.text


def test_damaged_results_are_worked_out_again(tmp_path):
    store_scenes(tmp_path, n1=between("resnet", phase("slow disk", 30)))
    with open_views(tmp_path) as views:
        before = results(views)
    with open_store(tmp_path) as store:
        for table in ("ledger", "stalls"):
            flip(tmp_path / store.manifest.files.of(table)[0].path)
        Scrubber(store, lambda: BEGAN).step()
        analyse_all(store, 600, BEGAN + 90)
    with open_views(tmp_path) as views:
        assert results(views) == before
    assert [table for table, *_ in reported(tmp_path)] == ["ledger", "stalls"]


def test_files_that_no_work_reads_are_checked_a_few_at_a_time_and_once_a_day(store):
    at_once, seconds = BYTES_PER_STEP // BYTES_PER_OPENING, 0
    paths, scrubber = with_files(store, at_once + 10), Scrubber(store, lambda: BEGAN + seconds, lambda: seconds)
    scrubber.step()
    scrubber.step()
    for path in paths:
        flip(path)
    seconds = 86_399
    scrubber.step()
    assert len(store.manifest.files.of("tcp")) == len(paths)
    seconds += 1
    scrubber.step()
    assert 10 <= len(store.manifest.files.of("tcp")) < 20
    scrubber.step()
    assert len(reported(store.folder)) == len(paths)


def test_many_missing_files_are_given_up_only_when_a_person_says_so(tmp_path):
    with open_store(tmp_path) as store:
        with_files(store, MOST_MISSING + 1)
        shutil.rmtree(tmp_path / "tables")
        with pytest.raises(UserError, match="101 files are missing"):
            Scrubber(store, lambda: BEGAN).step()
    assert (verify(tmp_path).exit_code, reported(tmp_path)) == (1, [])
    assert (verify(tmp_path, "--set-aside").exit_code, len(reported(tmp_path))) == (0, 101)


def test_a_running_correlator_takes_over_what_verify_has_found(store):
    [path, _], scrubber = with_files(store, 2), Scrubber(store, lambda: BEGAN)
    scrubber.step()
    flip(path)
    assert f"{path.name}: damaged, 2 rows\n1 of 2 files are intact" in verify(store.folder, "--set-aside").output
    scrubber.step()
    assert (reported(store.folder), verify(store.folder).exit_code) == ([("tcp", "damaged", 2)], 0)


def test_files_without_a_checksum_are_tried(tmp_path):
    data = shutil.copytree(V2, tmp_path / "data")
    [path] = data.glob("tables/gpu/*")
    path.write_bytes(b"PAR1" + bytes(200) + path.read_bytes()[204:])
    verify(data, "--set-aside")
    assert reported(data) == [("gpu", "damaged", 105)]


def test_repeated_failures_find_an_old_damaged_file_whatever_the_error_says(store, monkeypatch):
    monkeypatch.setattr("stallscope_correlator.store.scrubber.BYTES_PER_SEARCH", 2 * BYTES_PER_OPENING)
    seconds = 0
    paths, scrubber = with_files(store, 7), Scrubber(store, lambda: BEGAN, lambda: seconds)
    scrubber.step()
    scrubber.step()
    flip(paths[-1])
    for _ in range(4):
        seconds += 60
        scrubber.suspect("analysis", RuntimeError())
        scrubber.step()
    assert reported(store.folder) == [("tcp", "damaged", 2)]
