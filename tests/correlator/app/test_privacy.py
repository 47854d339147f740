"""What stallscope writes is closed to other accounts, and what it prints cannot drive a terminal."""

import os
import pty
import stat
import subprocess

import pytest

from stallscope_collector import disk
from stallscope_collector.clock import SharedClock
from stallscope_collector.record import record
from stallscope_collector.settings import AgentSettings
from stallscope_correlator.store import backup
from stallscope_correlator.store.writer import open_store
from tests.collector.nodes import machine
from tests.support.commands import STALLSCOPE, output


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


async def test_a_new_data_directory_spool_backup_and_recording_are_closed_to_others(tmp_path):
    with open_store(tmp_path / "above/data"), disk.exclusive(tmp_path / "spool"):
        backup.copy(tmp_path / "above/data", tmp_path / "backup")
    await record(tmp_path / "n1.jsonl.gz", AgentSettings(), machine(), SharedClock(), seconds=1)
    modes = [mode(tmp_path / name) for name in ("above", "above/data", "spool", "backup", "n1.jsonl.gz")]
    assert modes == [0o755, 0o750, 0o750, 0o750, 0o640]


def test_an_existing_directory_is_closed_at_the_start_and_its_group_keeps_its_access(tmp_path):
    tmp_path.chmod(0o2775)
    with open_store(tmp_path):
        assert mode(tmp_path) == 0o2770


def test_a_folder_that_everyone_shares_stays_as_it_is_and_what_is_put_there_is_private(tmp_path):
    tmp_path.chmod(0o1777)
    with open_store(tmp_path) as store, store.change() as change:
        change.save_state(60, b"jobs")
    assert (mode(tmp_path), mode(tmp_path / "states"), mode(tmp_path / "manifest.json")) == (0o1777, 0o750, 0o640)


def test_csv_spells_out_escapes_on_a_terminal_and_keeps_them_in_a_pipe(tmp_path):
    with open_store(tmp_path):
        query = "SELECT 'a' || chr(27) || '[2J' || chr(155) || chr(13) || 'b' AS name"
    command = STALLSCOPE, "sql", query, "--data", tmp_path, "--format", "csv"
    screen, terminal = pty.openpty()
    subprocess.run(command, stdout=terminal, check=True)
    assert os.read(screen, 1000).split() == [b"name", rb'"a\x1b[2J\x9b\rb"']
    assert "a\x1b[2J\x9b" in output(*command)
    os.close(screen), os.close(terminal)
