import gzip

import pytest

from stallscope_collector.errors import UserError
from stallscope_correlator.app.replay import replay
from stallscope_correlator.serving.reports.results import results
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support.recordings import LOADER, RESNET, Recording, path_of


def replayed(data, *recordings):
    replay(recordings, data, startup_grace_s=600)
    with open_views(data) as views:
        return results(views), views.sql("SELECT count(*) FROM gpu").fetchall()[0][0]


@pytest.mark.parametrize("layer", ["text", "gzip"])
def test_a_cut_recording_replays_up_to_the_cut_and_the_whole_one_completes_it(layer, tmp_path, caplog):
    whole, cut = path_of(RESNET).read_bytes(), tmp_path / "cut.jsonl.gz"
    text = gzip.decompress(whole)
    cut.write_bytes(whole[: len(whole) // 2] if layer == "gzip" else gzip.compress(text[: len(text) // 2], 1))

    found, rows = replayed(tmp_path / "data", cut)
    assert ([stall.cause for stall in found.stalls], 90 < rows < 105) == (["storage"], True)
    assert f"line {rows + 2}: the recording is cut off" in caplog.text

    assert replayed(tmp_path / "data", path_of(RESNET), cut) == replayed(tmp_path / "fresh", path_of(RESNET))


def test_one_recording_for_each_node(tmp_path):
    second = Recording(RESNET)
    second.header["host"], second.header["gpus"][0]["nvmlDeviceGetUUID()"] = "gpu02", "GPU-2"
    alone, _ = replayed(tmp_path / "alone", path_of(RESNET))
    both, _ = replayed(tmp_path / "both", path_of(RESNET), second.write(tmp_path / "gpu02.jsonl.gz"))
    assert [(stall.cause, stall.start) for stall in both.stalls] == [
        (stall.cause, stall.start) for stall in alone.stalls
    ]
    assert both.gpu_seconds == pytest.approx({state: 2 * seconds for state, seconds in alone.gpu_seconds.items()})


def test_a_file_that_is_no_recording_stores_nothing_of_the_others(tmp_path):
    (wrong := tmp_path / "notes.jsonl.gz").write_bytes(gzip.compress(b"hello\n"))
    with pytest.raises(UserError, match=r"notes\.jsonl\.gz, line 1: not the header"):
        replayed(tmp_path / "data", path_of(LOADER), wrong)
    assert replayed(tmp_path / "data")[1] == 0


def test_a_recording_from_before_retention_is_refused_and_one_that_was_replayed_stays_so(tmp_path):
    before = replayed(tmp_path, path_of(RESNET))
    with open_store(tmp_path) as store, store.change() as change:
        change.manifest.raw_from = store.manifest.newest + 1
    assert replayed(tmp_path, path_of(RESNET)) == before
    second = Recording(RESNET)
    second.header["host"] = "gpu02"
    with pytest.raises(UserError, match=r"gpu02\.jsonl\.gz begins at .* retention. Nothing was stored"):
        replayed(tmp_path, second.write(tmp_path / "gpu02.jsonl.gz"))
    assert replayed(tmp_path) == before


def test_a_recording_with_no_sample_is_an_error(tmp_path):
    (empty := tmp_path / "empty.jsonl").write_bytes(gzip.decompress(path_of(RESNET).read_bytes()).splitlines(True)[0])
    with pytest.raises(UserError, match="holds no sample"):
        replayed(tmp_path / "data", empty)
