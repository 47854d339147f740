"""Whatever is acknowledged can be stored, and nothing that an agent sends takes much memory."""

import random
import tracemalloc
from array import array
from collections import Counter
from contextlib import suppress

import msgspec
import pytest
import zstandard

from stallscope_collector import wire
from stallscope_collector.tables import TABLES
from stallscope_correlator.inputs.ingest.flush import flush_log
from stallscope_correlator.inputs.ingest.write_ahead_log import WriteAheadLog
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.writer import open_store

TEXTS = None, "", "a", "\0", "../x", "'\"\\", "\U0001f525" * 1024
TIMES = 0, 1, 1_790_000_000, 2**32 - 1
FUZZED = "gpu", "gpu_info", "platform", "event", "tasks", "source_health", "circuit"


def framed(packed):
    return b"SSB\x01" + zstandard.compress(packed)


def odd_block(chance, table):
    """Any of its columns in any order, with values at and past their limits."""
    columns, rows = TABLES[table].columns, range(chance.randint(1, 4))
    some = chance.sample([*columns], chance.randint(0, len(columns)))
    limits = {name: columns[name].limits for name in some if columns[name].limits}
    values = [(wire.NULL, 2**63 - 1, each[0] - 1, each[0], each[-1]) for each in limits.values()]
    labels = {name: [chance.choice(TEXTS) for _ in rows] for name in some if name not in limits}
    cells = array("q", [chance.choice(each) for _ in rows for each in values])
    return wire.Block([chance.choice(TIMES) for _ in rows], labels, [*limits], cells.tobytes())


def odd_body(chance, sequence):
    tables = {table: odd_block(chance, table) for table in chance.sample(FUZZED, chance.randint(0, 3))}
    packed = bytearray(msgspec.msgpack.encode(wire.Batch(chance.choice("a/ü"), str(sequence), 0, tables)))
    for _ in range(chance.choice([0, 1, 3])):
        packed[chance.randrange(len(packed))] = chance.randrange(256)
    return framed(packed)


def test_every_batch_that_decodes_is_flushed_merged_and_rolled_up_with_all_its_rows(tmp_path):
    chance, sent, refused = random.Random(1), Counter(), 0
    with open_store(tmp_path) as store:
        log = WriteAheadLog(tmp_path / "log", 0)
        for turn in range(12):
            bodies = []
            for body in (odd_body(chance, (turn, number)) for number in range(100)):
                with suppress(wire.MalformedBatchError, wire.UnsupportedBatchError):
                    sent.update({table: len(block.times) for table, block in wire.decode(body).tables.items()})
                    bodies.append(body)
            refused += 100 - len(bodies)
            log.append(bodies)
            flush_log(log, store)
        compact(store)
        roll_up(store)
        stored = Counter({table: sum(file.rows for file in store.snapshot().files(table)) for table in TABLES})
    assert (stored, log.damaged_bytes) == (sent, 0)
    assert 200 < refused < 800


def listing(count, item):
    return msgspec.Raw(b"\xdd" + count.to_bytes(4) + item * min(count, 15_000_000 // len(item)))


def with_block(**changes):
    block = {"times": [1], "labels": {}, "measures": [], "cells": b""} | changes
    return {"node": "a", "boot": "b", "sequence": 0, "tables": {"gpu": block}}


BOMBS = {
    "rows": lambda: with_block(times=listing(5_000_000, b"\xcd\x10\x00")),
    "labels": lambda: with_block(labels={"gpu": listing(5_000_000, b"\xa2ab")}),
    "columns": lambda: with_block(measures=listing(5_000_000, b"\xa2ab")),
    "a length that is a lie": lambda: with_block(times=listing(2**32 - 1, b"\x01")),
    "nesting": lambda: with_block(times=msgspec.Raw(b"\x91" * 15_000_000 + b"\x01")),
    "many labels": lambda: with_block(labels={str(name): listing(100_000, b"\xa2ab") for name in range(50)}),
}


@pytest.mark.parametrize("bomb", BOMBS.values(), ids=BOMBS)
def test_a_small_body_that_would_unfold_to_millions_of_objects_is_refused_without_making_them(bomb):
    body = framed(msgspec.msgpack.encode(bomb()))
    tracemalloc.start()
    try:
        with pytest.raises((wire.MalformedBatchError, wire.UnsupportedBatchError)):
            wire.decode(body)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(body) < 10_000
    assert peak < 3 * wire.LARGEST_UNPACKED
