import msgspec
import pytest

from stallscope_correlator.analysis.risks.cursor import RiskCursor
from stallscope_correlator.incidents.alerts.queue import QueuePosition
from stallscope_correlator.incidents.state import IncidentState
from stallscope_correlator.store import state_files

FILES = [
    ("incidents.state", msgspec.msgpack, IncidentState(until=5)),
    ("risks.state", msgspec.msgpack, RiskCursor(5, [])),
    ("place.json", msgspec.json, QueuePosition(5)),
]


@pytest.mark.parametrize(("name", "codec", "content"), FILES)
def test_each_file_has_a_version_and_one_from_before_versions_still_opens(tmp_path, name, codec, content):
    state_files.write(path := tmp_path / name, content)
    fields = codec.decode(path.read_bytes())
    assert (fields.pop("version"), state_files.read(path, type(content), "")) == (1, content)
    path.write_bytes(codec.encode(fields))
    assert state_files.read(path, type(content), "") == content


@pytest.mark.parametrize(
    ("text", "said"), [('{"version": 2, "time": "noon"}', "has format version 2"), ('{"ti', "is damaged")]
)
def test_a_newer_or_damaged_file_is_not_used_and_the_log_says_why(tmp_path, caplog, text, said):
    (path := tmp_path / "place.json").write_text(text)
    assert state_files.read(path, QueuePosition, "starting again") is None
    assert f"{path} {said}" in caplog.text
    assert caplog.text.endswith("; starting again\n")
