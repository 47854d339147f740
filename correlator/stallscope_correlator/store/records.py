"""Stores and reads records such as jobs and incidents, each once by its key.

Open records share one small file. The files of ended records are seldom rewritten.
"""

from collections.abc import Iterable
from operator import attrgetter
from typing import TypeVar

import msgspec
import polars as pl
from msgspec.structs import astuple, replace

from stallscope_correlator.common.records import Record
from stallscope_correlator.store import node_names
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.reruns import HANDOVER_S
from stallscope_correlator.store.schemas import SCHEMAS, TIME, conform
from stallscope_correlator.store.writer import Change

ROWS_PER_FILE = 100_000
STORED, STORED_IN = "_stored", "stored_in"

AnyRecord = TypeVar("AnyRecord", bound=Record)


def as_frame(kind: type[AnyRecord], records: Iterable[AnyRecord]) -> pl.DataFrame:
    """Times stay Unix seconds."""
    schema = {name: pl.Int64() if dtype == TIME else dtype for name, dtype in SCHEMAS[kind.table].items()}
    listed = list(records)
    return pl.DataFrame({name: list(map(attrgetter(name), listed)) for name in schema}, schema)


def scan(snapshot: Snapshot, kind: type[Record], first: int = 0, last: int = FOREVER) -> pl.LazyFrame:
    """The files of a table that overlap the span, with times as Unix seconds."""
    return _scan(snapshot, kind, snapshot.files(kind.table, first, last)).with_columns(pl.col(TIME).dt.epoch("s"))


def active(snapshot: Snapshot, kind: type[AnyRecord], after: int = FOREVER - 1, **alike: object) -> list[AnyRecord]:
    """The records that have no end, or end later than `after`, and whose fields have the given values."""
    wanted = [pl.col(name).eq_missing(value) for name, value in alike.items()]
    rows = scan(snapshot, kind, after + 1).filter(pl.col("end_time").fill_null(FOREVER) > after, *wanted)
    return [kind(**row) for row in rows.collect().to_dicts()]


def put(change: Change, kind: type[AnyRecord], records: Iterable[AnyRecord] | pl.DataFrame) -> int:
    """Store records as `Record` describes, and return how many changed. Of two with one key, the last wins."""
    key, given = list(kind.key), records if isinstance(records, pl.DataFrame) else as_frame(kind, records)
    new = conform(kind.table, given).unique(key, keep="last", maintain_order=True)
    snapshot, holders = change.snapshot(), _files_that_may_hold(change, kind, new)
    old = _read(snapshot, kind, holders, among=new.select(key))
    pairs = new.join(old, key, how="left", suffix=STORED, nulls_equal=True, maintain_order="left")
    changed = _merged(pairs, new.schema, key)
    if changed.is_empty():
        return 0
    if kind.table in node_names.NAMING_TABLES:
        node_names.remember(snapshot, changed["node"])

    kept_open, replaced, paths = [], changed.select(key), set(changed[STORED_IN])
    for file in holders:
        if file.last == FOREVER:
            kept_open.append(_take_without(change, file, replaced))
        elif file.path in paths:
            change.add_rows(kind.table, _take_without(change, file, replaced))
    rows, has_end = changed.select(new.columns), pl.col("end_time").is_not_null()
    change.add_rows(kind.table, pl.concat([*kept_open, rows.filter(~has_end)], how="diagonal"))
    for some in rows.filter(has_end).sort(kind.anchor).iter_slices(ROWS_PER_FILE):
        change.add_rows(kind.table, some)
    if kind.steers_analysis:
        _analyse_again(change, changed)
    return len(changed)


def remove(change: Change, kind: type[AnyRecord], records: Iterable[AnyRecord]) -> None:
    """Only for removing duplicates: nothing is analysed again."""
    keys = conform(kind.table, as_frame(kind, records)).select(kind.key)
    for file in _files_that_may_hold(change, kind, keys) if len(keys) else ():
        if not _read(change.snapshot(), kind, [file], among=keys).is_empty():
            change.add_rows(kind.table, _take_without(change, file, keys))


def restate(change: Change, kind: type[AnyRecord], records: Iterable[AnyRecord], now: int, **alike: object) -> None:
    """Replace the open records that have the given values: end those that are gone, and start the new ones."""
    before = active(change.snapshot(), kind, FOREVER - 1, **alike)
    put(change, kind, restated(before, records, now))


def restated(before: Iterable[AnyRecord], after: Iterable[AnyRecord], now: int) -> list[AnyRecord]:
    """The records to put, so that what is new begins now, and what no longer holds ends."""
    old, new = ({_content_key(each): each for each in records} for records in (before, after))
    gone = [each for same, each in old.items() if same not in new]
    # The start is part of the key, so two states of one thing must not begin in the same second.
    now = max([now, *((each.start_time or 0) + 1 for each in gone)])
    begun = [replace(each, start_time=now) for same, each in new.items() if same not in old]
    return [replace(each, end_time=now) for each in gone] + begun


def _content_key(record: Record) -> bytes:
    return msgspec.msgpack.encode([None if each == "" else each for each in astuple(replace(record, start_time=None))])


def _files_that_may_hold(change: Change, kind: type[Record], new: pl.DataFrame) -> list[DataFile]:
    anchors = new[kind.anchor].dt.epoch("s") if new.schema[kind.anchor] == TIME else new[kind.anchor]
    files = change.manifest.files.of(kind.table, anchors.to_frame().min().item() or 0)
    return [file for file in files if file.last == FOREVER or anchors.is_between(file.first, file.last).any()]


def _take_without(change: Change, file: DataFile, keys: pl.DataFrame) -> pl.DataFrame:
    """A file of an earlier release may lack a column of the key."""
    rows = pl.concat([pl.DataFrame(schema=SCHEMAS[file.table]), change.take_rows(file)], how="diagonal")
    return rows.join(keys, keys.columns, how="anti", nulls_equal=True)


def _scan(snapshot: Snapshot, kind: type[Record], files: list[DataFile]) -> pl.LazyFrame:
    return pl.concat([pl.LazyFrame(schema=SCHEMAS[kind.table]), *map(snapshot.scan, files)], how="diagonal")


def _read(snapshot: Snapshot, kind: type[Record], files: list[DataFile], among: pl.DataFrame) -> pl.DataFrame:
    """The stored records with those keys, and the path of each one's file. A file at a time bounds the memory."""
    found = [pl.DataFrame(schema={**SCHEMAS[kind.table], STORED_IN: pl.String})]
    for file in files:
        rows = _scan(snapshot, kind, [file]).join(among.lazy(), kind.key, "semi", nulls_equal=True)
        found.append(rows.with_columns(pl.lit(file.path).alias(STORED_IN)).collect())
    return pl.concat(found, how="diagonal")


def _merged(pairs: pl.DataFrame, schema: pl.Schema, key: list[str]) -> pl.DataFrame:
    """The records that change anything, as they will be stored, each beside the one that it replaces."""
    fields = [name for name in schema if name not in key]

    def merged(name: str) -> pl.Expr:
        value = pl.coalesce(name, name + STORED)
        return value.replace("", None) if schema[name] == pl.String else value

    reopens = pl.col("end_time").is_null() & pl.col("end_time" + STORED).is_not_null()
    differs = pl.any_horizontal(pl.col(STORED_IN).is_null(), *map(_differs, fields))
    return pairs.filter(~reopens).with_columns(map(merged, fields)).filter(differs)


def _differs(name: str) -> pl.Expr:
    return pl.col(name).ne_missing(pl.col(name + STORED))


def _analyse_again(change: Change, changed: pl.DataFrame) -> None:
    """From the first moment at which the old and the new records disagree, if any GPU was measured then."""
    manifest = change.manifest
    measured_from = min((each.first for each in manifest.files.spans("gpu_holder")), default=FOREVER)
    others = [name for name in changed.columns if name + STORED in changed.columns and name != "end_time"]
    starts, ends = (pl.col(name, name + STORED).dt.epoch("s") for name in ("start_time", "end_time"))
    since = pl.when(pl.any_horizontal(map(_differs, others))).then(pl.min_horizontal(starts))
    overlapping = changed.filter(pl.max_horizontal(ends).fill_null(FOREVER) >= measured_from)
    spans = overlapping.select(
        "node", first=since.otherwise(pl.min_horizontal(ends)) + 1, until=pl.max_horizontal(ends.fill_null(FOREVER))
    ).drop_nulls("first")
    # Apart, so that one late record does not rerun the nodes of all those that came with it.
    for (is_late,), some in spans.group_by(pl.col("first") <= manifest.late_until) if manifest.latest else ():
        first, until = some.select(pl.min("first"), pl.max("until")).row(0)
        manifest.analyse_from(first - HANDOVER_S * is_late, until, some["node"].drop_nulls())
