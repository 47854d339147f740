"""Damage to the files that list the others never gives a wrong answer."""

import shutil
from contextlib import suppress

import polars as pl
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from stallscope_collector.errors import UserError
from stallscope_correlator.app.cli import main
from stallscope_correlator.store import manifest
from stallscope_correlator.store.compaction import MOST_MERGES
from stallscope_correlator.store.indexing import FEWEST_AT_ONCE, index
from stallscope_correlator.store.schemas import conform
from stallscope_correlator.store.scrubber import Scrubber
from stallscope_correlator.store.writer import open_store

START = 1_790_000_000


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with open_store(folder := tmp_path_factory.mktemp("original")) as store:
        with store.change() as change:
            change.save_state(START + FEWEST_AT_ONCE, b"")  # Only final results are indexed.
            for time in range(START, START + FEWEST_AT_ONCE):
                rows = conform("ledger", pl.DataFrame({"time": [time - 60], "settled": [time]}))
                change.add_rows("ledger", rows, MOST_MERGES)
            change.add_rows("ledger", rows)
        index(store)
    return folder


@pytest.fixture
def data(original, tmp_path):
    return shutil.copytree(original, tmp_path / "data")


def falsify(folder):
    [path] = folder.rglob("*.index")
    path.write_bytes(path.read_bytes().replace(b'"last":179', b'"last":178', 1))
    return path


def listed(folder):
    return {replace(file, checksum=None) for file in manifest.read(folder).files}


def verify(folder, *flags):
    return CliRunner().invoke(main, ["verify", "--data", str(folder), *flags])


def test_a_manifest_with_any_bit_flipped_is_refused_or_says_the_same(original):
    whole = (original / manifest.NAME).read_bytes()
    for bit in range(8 * len(whole)):
        flipped = (int.from_bytes(whole) ^ 1 << bit).to_bytes(len(whole))
        with suppress(UserError):
            assert manifest.decode(flipped, "data") == manifest.decode(whole, "data")
    with pytest.raises(UserError, match=r"data/manifest\.json is damaged: its checksum is wrong"):
        manifest.decode(whole.replace(b'"rows":1', b'"rows":2', 1), "data")


@pytest.mark.parametrize("harm", [falsify, lambda folder: next(folder.rglob("*.index")).unlink()])
def test_an_index_is_made_again_from_its_files(original, data, harm):
    harm(data)
    assert ".index is damaged or missing" in verify(data).stderr
    assert verify(data, "--set-aside").exit_code == 0
    assert listed(data) == listed(original)


@pytest.mark.parametrize("had_read_it", [False, True])
def test_a_correlator_mends_an_index_by_itself(original, data, tmp_path, had_read_it, caplog):
    with open_store(data) as store:
        known = {*store.manifest.files} if had_read_it else set()
        falsify(data)
        Scrubber(store, lambda: START).step()
    assert ".index was damaged or missing, and is written anew" in caplog.text
    assert listed(moved := data.rename(tmp_path / "uncached")) == listed(original)
    assert known <= {*manifest.read(moved).files}


def test_an_index_is_not_guessed_from_files_that_do_not_add_up(data):
    before = (path := falsify(data)).read_bytes()
    min(data.rglob("*.parquet")).unlink()
    assert "are not those that it listed" in verify(data, "--set-aside").stderr
    assert path.read_bytes() == before
