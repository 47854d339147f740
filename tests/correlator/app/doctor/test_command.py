import asyncio
import json
import time

import pytest
from click.testing import CliRunner

from stallscope_collector.config import load
from stallscope_correlator.app.cli import main
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from tests.support.alerts import Alertmanager, receiving
from tests.support.commands import free_port, need
from tests.support.doctor import NOW


def doctor(*options):
    return CliRunner().invoke(main, ["doctor", *map(str, options)], catch_exceptions=False)


def test_with_nothing_there_it_says_so_and_makes_nothing(tmp_path):
    done = doctor("--data", tmp_path / "none", "--listen", f"127.0.0.1:{free_port()}")
    assert done.exit_code == 1
    assert "Connection refused" in done.output
    assert "2 problems" in done.output
    assert list(tmp_path.iterdir()) == []


def test_an_agents_words_stay_text(patient):
    patient.add("source_health", "n1", ago=NOW - int(time.time()), source="s", status="failing", detail="[b]\x1b[2J\n!")
    assert r"[b]\x1b[2J\n!" in doctor("--data", patient.store.folder, "--listen", f"127.0.0.1:{free_port()}").output


@pytest.mark.slow
async def test_it_tries_a_real_alertmanager_and_pages_nobody(tmp_path):
    need("prometheus-alertmanager")

    async def findings(check):
        done = await asyncio.to_thread(doctor, "--config", config, "--format", "json")
        return [
            (each["status"], each["text"]) for each in json.loads(done.stdout)["findings"] if each["check"] == check
        ]

    async with receiving() as hook, Alertmanager(tmp_path / "alertmanager", hook.url) as alertmanager:
        (url_file := tmp_path / "url").write_text(hook.url)
        (config := tmp_path / "stallscope.toml").write_text(f"""
            [correlator]
            data = "{tmp_path}/data"
            listen = "127.0.0.1:{free_port()}"
            alerts.destinations = [
                {{ kind = "alertmanager", url = "{alertmanager.url}" }}, {{ kind = "webhook", url_file = "{url_file}" }}
            ]""")
        async with serving(load(config, "correlator", CorrelatorSettings)):
            assert await findings("alerts") == [
                ("unchecked", f"webhook {url_file} cannot be tried without telling someone."),
                ("ok", f"alertmanager {alertmanager.url} takes alerts."),
            ]
            assert (await alertmanager.alerts(), hook.requests) == ([], [])
            await alertmanager.stop()
            assert ("problem", f"alertmanager {alertmanager.url}: Connection refused") in await findings("alerts")
