"""An older release's agent and recording work with this one, and what a newer release wrote is left as it is."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from stallscope_collector import wire
from stallscope_collector.bookmarks import Bookmarks
from stallscope_collector.spool import Spool
from stallscope_collector.tables.events import Event
from stallscope_correlator.app.cli import main
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.inputs.ingest.flush import flush_log
from stallscope_correlator.inputs.ingest.write_ahead_log import MARK, WriteAheadLog
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.collector.batches import batch
from tests.support.alerts import post
from tests.support.scenes import BEGAN

HERE = Path(__file__).parent
OLD_BATCHES = [path.read_bytes() for path in sorted(HERE.glob("v1/spool/*.batch"))]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("recording", sorted(HERE.glob("recordings/*")), ids=lambda path: path.name)
def test_a_released_recording_replays(recording, tmp_path):
    assert CliRunner().invoke(main, ["replay", str(recording), "--data", str(tmp_path), "--json"]).exit_code == 0
    with open_views(tmp_path) as views:
        gpus = views.sql("SELECT node, gpu, count(*), max(power_w) FROM gpu GROUP BY ALL ORDER BY ALL").fetchall()
        assert gpus == [("gpu01", "GPU-a", 12, 610), ("gpu01", "GPU-b", 12, 610)]
        assert views.sql("SELECT sum(segments_out) FROM tcp").fetchall() == [(2200,)]


async def test_the_bytes_that_the_first_agent_sent_are_taken(tmp_path):
    async with serving(CorrelatorSettings(tmp_path, "127.0.0.1:0"), now=lambda: BEGAN + 135) as address:
        await post(address, OLD_BATCHES * 2)
    sent = [(time,) for body in OLD_BATCHES for time in wire.decode(body).tables["gpu"].times]
    with open_views(tmp_path) as views:
        assert views.sql("SELECT epoch(time) FROM gpu WHERE power_w > 0 ORDER BY time").fetchall() == sent != []


@pytest.mark.parametrize(
    "command", ["serve --listen 127.0.0.1:0", "sql SELECT", "verify --set-aside", "backup {tmp}/b", "replay {v1}"]
)
def test_a_newer_data_directory_is_refused_untouched(command, tmp_path):
    data = shutil.copytree(HERE / "v2" / "data", tmp_path / "data")
    (data / "manifest.json").write_text(json.dumps({"version": 999, "parts": "of another shape"}))
    before = contents(tmp_path)
    words = [word.format(tmp=tmp_path, v1=HERE / "recordings" / "v1.jsonl.gz") for word in command.split()]
    refusal = CliRunner().invoke(main, [*words, "--data", str(data)])
    assert (refusal.exit_code, "format version 999" in refusal.output) == (1, True)
    assert contents(tmp_path) == before


def test_a_newer_log_is_kept_and_holds_up_nothing(tmp_path):
    with open_store(tmp_path) as store:
        WriteAheadLog(tmp_path / "log", 0).append(OLD_BATCHES)
        [segment] = (tmp_path / "log").iterdir()
        segment.write_bytes(newer := segment.read_bytes().replace(MARK, b"SSL\x02"))
        (log := WriteAheadLog(tmp_path / "log", 0)).append([wire.encode(batch())])
        flush_log(log, store)
        assert [file.rows for file in store.manifest.files] == [1]
    assert (tmp_path / "damaged" / segment.name).read_bytes() == newer


def test_a_newer_spool_stays_for_the_release_that_can_send_it(tmp_path):
    for number in range(1, 201):
        (tmp_path / f"{number:012}.batch").write_bytes(b"SSB\x02" + bytes([number]))
    (tmp_path / "bookmarks.json").write_text('{"version": 2, "sources": {"kernel_log": "elsewhere"}}')
    before = contents(tmp_path)

    spool, bookmarks = Spool(tmp_path, 2**20), Bookmarks(tmp_path)
    assert ([spool.read(number) for number in range(1, 201)], bookmarks.sources) == ([None] * 200, {})
    spool.add(own := wire.Batch("n1", "boot", 0, wire.pack([wire.Stamped(1, Event(source="a", bookmark="1"))])))
    bookmarks.note(own)
    assert (spool.ends(), +spool.lost) == ((201, 201), {"refused": 200})
    assert contents(tmp_path).items() > before.items()
