import time
from threading import get_ident

from click.testing import CliRunner

from stallscope_correlator.app.cli import main
from stallscope_correlator.common.security.audit import ACTIONS, MOST_IN_A_WINDOW, REFUSALS, AuditLog, newest
from stallscope_correlator.store.writer import open_store
from tests.support.security import entries


def test_a_refusal_is_written_at_once_and_its_repeats_as_one_line(tmp_path):
    audit = AuditLog(tmp_path, lambda: 1_800_000_000.5)
    for _ in range(4):
        audit.refusal("gpu01", "10.0.0.1", "no\nway \udcff")
    first = {"time": "2027-01-15T08:00:00Z", "who": "gpu01", "address": "10.0.0.1", "what": "no\nway ?", "count": 1}
    assert entries(tmp_path / REFUSALS) == [first]
    audit.end_window()
    audit.end_window()
    assert entries(tmp_path / REFUSALS) == [first, first | {"count": 3}]


def test_a_flood_is_counted_in_few_lines(tmp_path, caplog):
    audit = AuditLog(tmp_path)
    for number in range(10_000):
        audit.refusal(None, f"address {number}", "no" * 1000)
    audit.end_window()
    written = entries(tmp_path / REFUSALS)
    logged = [each for each in caplog.records if each.thread == get_ident() and each.name.startswith("stallscope")]
    assert len(written) == len(logged) == MOST_IN_A_WINDOW + 1
    assert sum(each["count"] for each in written) == audit.refusals == 10_000
    assert max(len(each["what"]) for each in written) == 500


def test_refusals_fill_two_files_at_most_and_push_out_no_action(tmp_path):
    audit = AuditLog(tmp_path, largest=1000)
    audit.action("gpu01 removed")
    for number in range(100):
        audit.refusal(None, None, str(number))
    assert sorted(path.name for path in tmp_path.iterdir()) == [ACTIONS, REFUSALS, f"{REFUSALS}.1"]
    assert max(path.stat().st_size for path in tmp_path.iterdir()) <= 1000
    assert [each.what for each in newest([tmp_path / REFUSALS], 10)] == [str(number) for number in range(90, 100)]
    with (tmp_path / ACTIONS).open("ab") as file:
        file.write(b'{"time": "\xff')
    assert [each.what for each in newest([tmp_path / ACTIONS], 10)] == ["gpu01 removed"]


def test_a_log_that_cannot_be_written_stops_nothing(tmp_path, caplog):
    (tmp_path / "audit").touch()
    AuditLog(tmp_path / "audit").refusal(None, None, "no")
    assert "cannot write the audit log" in caplog.text


def test_planned_work_is_recorded_with_the_account_that_planned_it(tmp_path):
    with open_store(tmp_path) as store, store.change() as change:
        change.manifest.latest["gpu01"] = int(time.time())
    for arguments in ["--for", "1h", "--reason", "firmware"], [], ["--cancel"]:
        named = ["--node", "gpu01"] * bool(arguments)
        done = CliRunner().invoke(
            main, ["maintenance", "--data", str(tmp_path), *named, *arguments], env={"SUDO_USER": "operator"}
        )
        assert done.exit_code == 0, done.output
    planned, cancelled = entries(tmp_path / "audit" / ACTIONS)
    assert planned["who"].startswith("operator as ")
    assert planned["what"].startswith("work on gpu01 planned from ")
    assert planned["what"].endswith(": firmware")
    assert cancelled["what"].startswith("work on gpu01 cancelled")
