"""`incidents`, `alerts` and `maintenance`."""

import asyncio
import json
import time

import pytest
from click.testing import CliRunner

from stallscope_correlator import incidents
from stallscope_correlator.app.cli import main
from stallscope_correlator.common.records.incidents import PlannedWork
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.writer import open_store
from tests.support.alerts import receiving
from tests.support.incidents import Site, T


@pytest.fixture
def data(tmp_path):
    with open_store(tmp_path / "data") as store:
        site = Site(store)
        site.stalled(0, 60)
        site.put(*(Wiring(node="n1", kind=k, part=p, start_time=T) for k, p in (("leaf", "leaf07"), ("feed", "pdu/1"))))
        site.append("mount", [{"time": T + 60, "node": "n1", "file_system": "nfs:/data", "mount_point": "/data"}])
        with store.change() as change:
            change.manifest.latest |= {"n1": T + 60, "n2.lan": T + 60}
        incidents.update(store, T + 60)
    return tmp_path / "data"


def run(*words, fails=False):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def configured(folder, text):
    (path := folder / "stallscope.toml").write_text(f"[correlator.alerts]\n{text}")
    return "--config", path


def test_an_incident_is_listed_shown_and_closed(data):
    [listed] = json.loads(run("incidents", "--data", data, "--format", "json"))
    assert listed["id"] in run("incidents", "--data", data)
    assert "\nCulprit: mount nfs:/data, seen from n1\n" in run("incidents", listed["id"].upper(), "--data", data)
    assert "closed by hand" in run("incidents", listed["id"], "--close", "--data", data)
    assert run("incidents", "--data", data).startswith("No incident is open. The newest telemetry is from 2026-09-21")
    assert listed["id"] in run("incidents", "--from", "2026-09-01", "--data", data)
    assert "no incident 'x'" in run("incidents", "x", "--data", data, fails=True)


def test_a_response_and_a_silence_are_stored_and_audited_without_a_correlator(data):
    [listed] = json.loads(run("incidents", "--data", data, "--format", "json"))
    said = run("incidents", listed["id"], "--ack", "--wrong", "Network", "--note", "a\x1b[2J", "--data", data)
    assert ("\nAcknowledged: by " in said, "true cause is network. a\\x1b[2J" in said) == (True, True)
    assert "Did you mean one of these: leaf leaf07" in run(
        "silence", "--part", "leaf0", "--for", "1h", "--data", data, fails=True
    )
    assert "30 days" in run("silence", "--part", "n2", "--for", "31d", "--data", data, fails=True)
    assert "nfs:/data" in run("silence", "--part", "/data/", "--for", "1h", "--data", data)
    assert run("silence", "--part", "nfs:/data", "--cancel", "--data", data) == "Nothing is silenced.\n"
    assert len((data / "audit/actions.jsonl").read_text().splitlines()) == 4


def test_the_precision_report_counts_the_last_mark_on_each_incident(data):
    def precision():
        [row] = json.loads(run("report", "precision", "--from", "2026-09-01", "--format", "json", "--data", data))
        return row["cause"], row["incidents"], row["precision_pct"], row["usual_true_cause"]

    [listed] = json.loads(run("incidents", "--data", data, "--format", "json"))
    assert precision() == ("storage", 1, None, None)
    run("incidents", listed["id"], "--wrong", "network", "--data", data)
    assert precision() == ("storage", 1, 0, "network")
    run("incidents", listed["id"], "--right", "--data", data)
    assert precision() == ("storage", 1, 100, None)


def test_a_backtest_follows_the_settings_and_stores_nothing(data, tmp_path):
    before = (data / manifest.NAME).read_bytes()
    assert "Would have sent 0 critical, 1 warning and 0 notices" in run("alerts", "backtest", "--data", data)
    assert "1 critical" in run("alerts", "backtest", "--data", data, *configured(tmp_path, "critical_gpus = 4"))
    stricter = configured(tmp_path, "min_duration_s = {storage = 90}")
    assert json.loads(run("alerts", "backtest", "--data", data, "--format", "json", *stricter))["notifications"] == []
    assert (data / manifest.NAME).read_bytes() == before


async def test_a_test_alert_is_marked_and_one_failure_stops_no_other(tmp_path):
    async with receiving() as receiver:
        (tmp_path / "url").write_text(f"{receiver.url}/hook")
        config = configured(
            tmp_path,
            f'destinations = [{{kind = "slack", url_file = "{tmp_path}/gone"}}, '
            f'{{kind = "alertmanager", url = "{receiver.url}"}}, {{kind = "webhook", url_file = "{tmp_path}/url"}}]',
        )
        said = await asyncio.to_thread(run, "alerts", "test", "--owner", "fabric", *config, fails=True)
    [[alert]], [hook] = receiver.bodies("/api/v2/alerts"), receiver.bodies("/hook")
    assert (alert["labels"]["test"], alert["labels"]["owner"], hook["text"][:6]) == ("true", "fabric", "[TEST]")
    assert (said.count(": delivered"), "gone: No such file" in said) == (2, True)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no destination takes"),
        ("min_duration_s = {disk = 5}", "`disk` is not a cause"),
        ('destinations = [{kind = "slack", url = "https://x/s3cret"}]', "put it in a file"),
        ('destinations = [{kind = "alertmanager", url = "http://a:s3cret@x"}]', "no login"),
        ('destinations = [{kind = "alertmanager", url = "x:9093"}]', "must be like"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, text, complaint):
    said = run("alerts", "test", *configured(tmp_path, text), fails=True)
    assert (complaint in said, "s3cret" in said) == (True, False)


def test_work_is_planned_by_the_names_that_people_use_and_cancelled(data):
    parts = "--node", "N[1-2]", "--switch", "LEAF07", "--mount", "/data/", "--feed", "pdu"
    assert "n[1-2]" in run("maintenance", *parts, "--for", "2h", "--reason", "cables", "--data", data)
    planned = records.active(Snapshot(data, manifest.read(data)), PlannedWork, int(time.time()))
    assert sorted(each.part for each in planned) == ["leaf07", "n1", "n2", "nfs:/data", "pdu/1"]
    assert {each.end_time - each.start_time for each in planned} == {7200}
    assert run("maintenance", *parts, "--cancel", "--data", data) == "No work is planned.\n"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--switch leaf7 --for 1h", "Did you mean 'leaf07'?"),
        ("--node n1", "give one of"),
        ("--node n1 --for 2", "with its unit"),
        ("--node n1 --to yesterday", "must end after"),
        ("--node n1 --cancel", "no work is planned"),
    ],
)
def test_work_that_would_hold_nothing_is_refused(data, words, complaint):
    assert complaint in run("maintenance", *words.split(), "--data", data, fails=True)
