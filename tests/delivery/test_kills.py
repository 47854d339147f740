"""The installed commands, whole. test_faults.py kills their parts at many more moments."""

import pytest
from click.testing import CliRunner

from stallscope_collector import wire
from stallscope_correlator.app.cli import main
from stallscope_correlator.store.query import open_views
from tests.support.commands import AGENT, STALLSCOPE, eventually, free_port, running

pytestmark = pytest.mark.slow


def test_a_killed_agent_carries_on_and_a_second_correlator_is_turned_away(tmp_path):
    data, spool, listen = tmp_path / "data", tmp_path / "spool", f"127.0.0.1:{free_port()}"
    agent = (AGENT, "run", "--correlator", f"http://{listen}", "--spool", spool, "--listen", "127.0.0.1:0")

    def spooled_seconds():
        batches = (wire.decode(path.read_bytes()) for path in sorted(spool.glob("*.batch")))
        return [(time,) for batch in batches if "host" in batch.tables for time in batch.tables["host"].times]

    with running(*agent):
        eventually(spooled_seconds)
    left = spooled_seconds()

    with running(STALLSCOPE, "serve", "--data", data, "--listen", listen) as correlator:
        eventually((data / "log").exists)
        with running(*agent):
            second = CliRunner().invoke(main, ["serve", "--data", str(data), "--listen", "127.0.0.1:0"])
            eventually(lambda: not any(spool.glob("*.batch")))
        correlator.terminate()
        assert correlator.wait() == 0

    assert (second.exit_code, second.stderr) == (1, f"Error: {data} is in use by another stallscope process\n")
    with open_views(data) as views:
        assert views.sql("SELECT epoch(time) FROM host ORDER BY time").fetchall()[: len(left)] == left
