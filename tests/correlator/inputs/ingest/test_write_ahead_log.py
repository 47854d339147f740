import pytest

from stallscope_correlator.inputs.ingest.write_ahead_log import FRAME, MARK, WriteAheadLog

BODIES = [b"first", b"second, with a " + MARK + b" inside", b"third"]
ENDS = [sum(FRAME.size + len(body) for body in BODIES[: count + 1]) for count in range(3)]


@pytest.fixture
def segment(tmp_path):
    WriteAheadLog(tmp_path, stored_segment=0).append(BODIES)
    [path] = tmp_path.iterdir()
    return path


def test_a_log_cut_at_any_byte_keeps_its_whole_records(segment):
    whole = segment.read_bytes()
    for size in range(len(whole) + 1):
        segment.write_bytes(whole[:size])
        expected = [body for body, end in zip(BODIES, ENDS, strict=True) if end <= size]
        assert list(WriteAheadLog(segment.parent, 0).read(1)) == expected


def test_damage_at_any_byte_costs_only_that_record_and_is_reported(segment, caplog):
    whole = segment.read_bytes()
    for position in range(len(whole)):
        segment.write_bytes(whole[:position] + bytes([whole[position] ^ 0x41]) + whole[position + 1 :])
        damaged = next(index for index, end in enumerate(ENDS) if position < end)
        assert list(WriteAheadLog(segment.parent, 0).read(1)) == BODIES[:damaged] + BODIES[damaged + 1 :]
    assert caplog.text.count("unfinished or damaged") == len(whole)


def test_segment_numbers_are_never_used_twice(segment):
    log = WriteAheadLog(segment.parent, stored_segment=0)
    log.append([b"after a restart"])
    assert log.seal() == [1, 2]

    log.remove(1), log.remove(2)
    log = WriteAheadLog(segment.parent, stored_segment=2)
    log.append([b"after another"])
    assert log.seal() == [3]


@pytest.mark.parametrize("spoil", [lambda whole: whole[:-1], lambda whole: whole.replace(MARK, b"SSL\x02")])
def test_a_segment_that_is_damaged_or_of_a_later_format_is_kept_and_counted(tmp_path, spoil):
    WriteAheadLog(tmp_path / "log", stored_segment=0).append(BODIES)
    [path] = (tmp_path / "log").iterdir()
    path.write_bytes(content := spoil(path.read_bytes()))
    log = WriteAheadLog(tmp_path / "log", stored_segment=0)
    read = sum(FRAME.size + len(body) for body in log.read(1))
    log.remove(1)
    assert (tmp_path / "damaged" / path.name).read_bytes() == content
    assert (log.seal(), log.size_bytes, log.damaged_bytes) == ([], 0, len(content) - read)
