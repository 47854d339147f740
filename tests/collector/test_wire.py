import struct
from contextlib import suppress

import msgspec
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from stallscope_collector import wire
from stallscope_collector.tables.agent import AgentHealth
from stallscope_collector.wire import MalformedBatchError, UnsupportedBatchError
from tests.collector.batches import batch

GOOD = wire.encode(batch())


def framed(packed, **options):
    return b"SSB\x01" + zstandard.ZstdCompressor(**options).compress(packed)


def body(table="gpu", top=(), **block):
    block = {"times": [1], "labels": {"gpu": ["a"]}, "measures": ["power_w"], "cells": bytes(8)} | block
    fields = {"node": "gpu01", "boot": "boot", "sequence": 0, "tables": {table: block}} | dict(top)
    return framed(msgspec.msgpack.encode(fields))


def test_round_trip_keeps_null_apart_from_zero():
    rows = [wire.Stamped(7, AgentHealth(version="ü", clock_offset_ms=-5, spooled_batches=0))]
    sent = wire.Batch("gpu01", "boot", 3, wire.pack(rows), on_shared_clock=False)
    assert wire.decode(wire.encode(sent)) == sent
    assert sent.tables["agent"] == wire.Block(
        times=[7],
        labels={"version": ["ü"]},
        measures=["clock_offset_ms", "spooled_batches", "lost_batches_total"],
        cells=struct.pack("<3q", -5, 0, -(2**63)),
    )


def test_a_batch_may_lack_columns():
    assert wire.decode(body()).tables["gpu"].measures == ["power_w"]


MALFORMED = {
    "empty": (b"", "not a stallscope batch"),
    "magic alone": (b"SSB", "not a stallscope batch"),
    "cut": (GOOD[:-1], "damaged"),
    "trailing bytes": (GOOD + b"x", "damaged"),
    "checksum": (GOOD[:-1] + bytes([GOOD[-1] ^ 1]), "damaged"),
    "bomb": (framed(bytes(wire.LARGEST_UNPACKED + 1)), "unpacked size"),
    "bomb of unstated size": (framed(bytes(wire.LARGEST_UNPACKED + 1), write_content_size=False), "unpacked size"),
    "no node": (body(top={"node": ""}), "node"),
    "line break in node": (body(top={"node": "gpu01\n"}), "node"),
    "negative sequence": (body(top={"sequence": -1}), "sequence"),
    "endless sequence": (body(top={"sequence": 2**64 - 1}), "sequence"),
    "too many rows": (body(times=[1] * 100_001), "length <= 100000, in a table's times"),
    "too many columns": (body(measures=["lost"] * 257), "length <= 256"),
    "line break in a column": (body(measures=["a\nb"]), "matching regex"),
    "unknown field": (body(top={"extra": 1}), "extra"),
    "no rows": (body(times=[]), "at least one row"),
    "milliseconds": (body(times=[18 * 10**11]), r"<= 4294967295 - at .* times"),
    "column twice": (body(measures=["power_w"] * 2, cells=bytes(16)), "named twice"),
    "short cells": (body(cells=bytes(7)), "not every column"),
    "short labels": (body(labels={"gpu": []}), "not every column"),
    "long label": (body(labels={"gpu": ["x" * 1025]}), "1024"),
    "text for a number": (body(labels={"lost": ["1"]}), "gpu.lost must hold integers"),
    "number for text": (body(labels={}, measures=["gpu"]), "gpu.gpu must hold text"),
}
UNSUPPORTED = {
    "version": (b"SSB\x02" + GOOD[4:], "wire version 2"),
    "table": (body("quantum"), "unknown table quantum"),
    "column": (body(measures=["spin"]), "unknown column gpu.spin"),
}


@pytest.mark.parametrize(("sent", "reason"), MALFORMED.values(), ids=MALFORMED)
def test_malformed(sent, reason):
    with pytest.raises(MalformedBatchError, match=reason):
        wire.decode(sent)


@pytest.mark.parametrize(("sent", "reason"), UNSUPPORTED.values(), ids=UNSUPPORTED)
def test_from_a_later_release(sent, reason):
    with pytest.raises(UnsupportedBatchError, match=reason):
        wire.decode(sent)


@settings(max_examples=500)
@given(st.booleans(), st.integers(0, 900), st.integers(0, 4), st.binary(max_size=6))
def test_damage_outside_or_inside_the_frame_raises_only_batch_errors(inside, at, length, junk):
    whole = msgspec.msgpack.encode(batch()) if inside else GOOD
    at %= len(whole)
    damaged = whole[:at] + junk + whole[at + length :]
    with suppress(MalformedBatchError, UnsupportedBatchError):
        wire.decode(framed(damaged) if inside else damaged)
