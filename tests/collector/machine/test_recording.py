import gzip
import json

import pytest

from stallscope_collector.errors import UserError
from stallscope_collector.machine import recording
from tests.collector.nodes import START
from tests.support.logs import logged_by

HEADER = b'{"version": 1, "host": "gpu01", "added_later": 1}\n'
TICKS = [json.dumps({"time_ns": (START + n) * 10**9, "files": {"/a": "1"}}).encode() + b"\n" for n in range(3)]
WHOLE = HEADER + b"".join(TICKS)


@pytest.fixture
def seconds(tmp_path):
    def read(content, name="node.jsonl"):
        (tmp_path / name).write_bytes(content)
        return [tick.time - START for tick in recording.read(tmp_path / name)[1]]

    return read


@pytest.mark.parametrize(
    "content",
    [WHOLE, b"\xef\xbb\xbf" + WHOLE.replace(b"\n", b"\r\n"), WHOLE.replace(b"\n", b"\n\n"), WHOLE.rstrip()],
    ids=["plain", "BOM and CRLF", "blank lines", "no last line break"],
)
def test_harmless_differences_pass_in_silence(seconds, caplog, content):
    assert seconds(content, "NODE.JSONL") == seconds(gzip.compress(content), "node.jsonl.gz") == [0, 1, 2]
    assert logged_by(caplog, recording.__name__) == []


@pytest.mark.parametrize(
    ("content", "expected", "warning"),
    [
        (WHOLE[:-9], [0, 1], "line 4: the recording is cut off"),
        (HEADER + TICKS[0] + b"\0\xff{\n" + TICKS[2], [0, 2], "line 3: skipped, because it is damaged"),
        (HEADER + b'{"time_ns": 1800000000}\n' + TICKS[1], [1], "line 2: skipped, because it is damaged"),
        (HEADER + TICKS[1] + TICKS[1] + TICKS[2], [1, 2], "line 3: skipped, because its second is not after"),
    ],
    ids=["cut mid-line", "damaged line", "seconds for nanoseconds", "repeat"],
)
def test_a_bad_line_costs_only_itself(seconds, caplog, content, expected, warning):
    assert seconds(content) == expected
    assert [warning in each.getMessage() for each in logged_by(caplog, recording.__name__)] == [True]


def test_a_cut_gzip_gives_every_whole_line_before_the_cut(seconds, caplog):
    stored = gzip.compress(WHOLE, compresslevel=0)
    for length in range(len(HEADER), len(WHOLE)):
        caplog.clear()
        cut = stored[: stored.index(HEADER) + length]
        assert seconds(cut, "node.gz") == list(range(WHOLE[:length].count(b"\n") - 1))
        assert "cut off" in caplog.text


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b'{"version": 2}\n', "a.jsonl", "recording version 2 is not supported"),
        (b"", "a.jsonl", "line 1: not the header"),
        (TICKS[0], "a.jsonl", "line 1: not the header"),
        (WHOLE, "a.jsonl.gz", "not a gzipped recording"),
    ],
    ids=["version", "empty", "no header", "not gzipped"],
)
def test_what_is_no_recording_is_refused(seconds, content, name, message):
    with pytest.raises(UserError, match=message):
        seconds(content, name)


def test_an_over_long_line_is_refused(seconds):
    with pytest.raises(UserError, match="line 2: longer than the limit"):
        seconds(gzip.compress(HEADER + b"x" * (recording.LONGEST_LINE + 1), compresslevel=1), "node.gz")
