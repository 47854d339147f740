"""The one check: produced = stored once + pending + dropped and counted."""

import struct
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from stallscope_collector import wire
from stallscope_correlator.inputs.ingest.write_ahead_log import WriteAheadLog
from stallscope_correlator.store import manifest
from stallscope_correlator.store.query import open_views
from tests.delivery.rig.processes import BEGAN, ROW_S


class Account(NamedTuple):
    produced: int
    stored: int
    pending: int
    dropped: int

    def __str__(self):
        return "{:,} produced = {:,} stored once + {:,} pending + {:,} dropped and counted".format(*self)


def balance(produced, stored, pending, dropped):
    """`produced` and `pending` are sets of rows, `stored` counts each row, and `dropped` is a number."""
    assert not (twice := [row for row, times in stored.items() if times > 1]), f"stored twice: {twice}"
    assert not (strangers := (stored.keys() | pending) - produced), f"never produced: {strangers}"
    missing = produced - stored.keys() - pending
    assert len(missing) == dropped, f"{dropped} counted as dropped, and these are missing: {sorted(missing)}"
    return Account(len(produced), len(stored), len(pending - stored.keys()), dropped)


def stored_in(data):
    """Each row's number, from raw rows or, where retention has taken those, from roll-ups."""
    raw_from = manifest.read(data).raw_from
    with open_views(data) as views:
        raw, minutes = (
            Counter(number for (number,) in views.sql(query).fetchall())
            for query in ("SELECT retransmits FROM tcp", "SELECT retransmits FROM tcp_minutes, range(samples)")
        )
    assert max(minutes.values(), default=1) == 1, f"rolled up twice: {minutes.most_common(1)}"
    return raw | Counter(number for number in minutes if BEGAN + ROW_S * number < raw_from)


def set_aside_in(data):
    with open_views(data) as views:
        return views.sql("SELECT coalesce(sum(rows), 0) FROM damaged_files WHERE table_name = 'tcp'").fetchall()[0][0]


def spooled_in(spool):
    numbers = set()
    for path in spool.glob("*.batch"):
        with suppress(FileNotFoundError, wire.MalformedBatchError, wire.UnsupportedBatchError):
            numbers.add(number_in(path.read_bytes()))
    return numbers


def logged_in(data):
    log = WriteAheadLog(data / "log", 0)
    return {number_in(body) for segment in log.seal() for body in log.read(segment)}


def number_in(body):
    block = wire.decode(body).tables["tcp"]
    return struct.unpack_from("<q", block.cells, wire.CELL_BYTES * block.measures.index("retransmits"))[0]
