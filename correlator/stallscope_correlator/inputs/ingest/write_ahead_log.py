"""The write-ahead log: keeps batches on disk, in numbered segments, until they are in Parquet."""

import asyncio
import logging
import os
import struct
import threading
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stallscope_collector import disk, wire

MARK = b"SSL\x01"  # The last byte is the format's version.
FRAME = struct.Struct("<4sII")
SEGMENT_BYTES = 16 * 2**20
MOST_DECODED_BYTES = 400 * 2**20
"""Batches stay in memory until they are stored, so that each is decoded once. Beyond this they are read back.

Five seconds of 4,096 nodes take about 130 MiB. With room for only one round, a slow cycle would slow the next too.
"""
SUFFIX = ".log"
DAMAGED = "damaged"
"""Beside the log's own folder."""

log = logging.getLogger(__name__)


class WriteAheadLog:
    """Its methods block on the disk. One thread may append while another seals and removes."""

    def __init__(self, folder: Path, stored_segment: int) -> None:
        disk.make_folder(folder)
        self._folder = folder
        self._lock = threading.Lock()
        # A segment from before a crash may end in half a record, so none is ever reopened.
        self._open_segment = max([stored_segment, *self._segments()]) + 1
        self._sizes = {segment: self._path(segment).stat().st_size for segment in self._segments()}
        self._skipped: Counter[int] = Counter()
        self._decoded: dict[int, list[wire.Batch]] = {}
        self._decoded_bytes: Counter[int] = Counter()
        self.size_bytes = sum(self._sizes.values())
        self._backfill = Counter(self._sizes)
        self.backfill_bytes = self.size_bytes
        """Of batches that were old when they came. All that are left from an earlier run count as such."""
        self.damaged_bytes = 0

    def append(self, bodies: Sequence[bytes], decoded: Sequence[wire.Batch] = (), backfill_bytes: int = 0) -> None:
        """Return only when the batches are on disk."""
        records = b"".join(FRAME.pack(MARK, len(body), zlib.crc32(body)) + body for body in bodies)
        with self._lock:
            path, size = self._path(self._open_segment), self._sizes.get(self._open_segment, 0)
            try:
                with path.open("ab") as segment:
                    segment.write(records)
                    segment.flush()
                    os.fdatasync(segment.fileno())
                if not size:
                    disk.sync(self._folder)
            except OSError:
                self._open_segment += 1
                with suppress(OSError):  # At worst half a record is left, which reading skips.
                    os.truncate(path, size) if size else path.unlink()
                raise
            self._keep(bodies, decoded, is_first=not size)
            self._sizes[self._open_segment] = size + len(records)
            self.size_bytes += len(records)
            self._backfill[self._open_segment] += backfill_bytes
            self.backfill_bytes += backfill_bytes
            self._open_segment += size + len(records) >= SEGMENT_BYTES

    def seal(self) -> list[int]:
        """Close the open segment, and return the numbers of all that hold anything."""
        with self._lock:
            self._open_segment += self._path(self._open_segment).exists()
            return self._segments()

    def batches(self, segment: int) -> Iterator[wire.Batch]:
        """Of a sealed segment."""
        with self._lock:
            decoded = self._decoded.pop(segment, None)
            del self._decoded_bytes[segment]
        yield from decoded or ()
        for body in () if decoded else self.read(segment):
            try:
                yield wire.decode(body)
            except (wire.MalformedBatchError, wire.UnsupportedBatchError) as error:  # Another release acknowledged it.
                self.note_damage(segment, len(body), f"of a batch that this release cannot read ({error})")

    def read(self, segment: int) -> Iterator[bytes]:
        """Damage costs only the records that it touches: reading goes on from the next mark."""
        content = self._path(segment).read_bytes()
        position = intact = self._skipped[segment] = 0
        while 0 <= (position := content.find(MARK, position)) <= len(content) - FRAME.size:
            _, size, checksum = FRAME.unpack_from(content, position)
            body = content[position + FRAME.size : position + FRAME.size + size]
            if len(body) == size > 0 and zlib.crc32(body) == checksum:
                yield body
                position += FRAME.size + size
                intact += FRAME.size + size
            else:
                position += 1
        if intact < len(content):
            self.note_damage(segment, len(content) - intact, "that are unfinished or damaged")

    def note_damage(self, segment: int, size: int, what: str) -> None:
        self._skipped[segment] += size
        log.warning("%s: skipped %d bytes %s; the file will be kept in %s/", self._path(segment), size, what, DAMAGED)

    def remove(self, segment: int) -> None:
        """A segment with unreadable records is moved to `damaged/` instead."""
        path = self._path(segment)
        if skipped := self._skipped.pop(segment, 0):
            disk.make_folder(quarantine := self._folder.with_name(DAMAGED))
            path.rename(quarantine / path.name)
            self.damaged_bytes += skipped
        else:
            path.unlink()
        with self._lock:
            self.size_bytes -= self._sizes.pop(segment, 0)
            self.backfill_bytes -= self._backfill.pop(segment, 0)

    def _keep(self, bodies: Sequence[bytes], decoded: Sequence[wire.Batch], *, is_first: bool) -> None:
        """A segment is in memory whole, or not at all."""
        segment = self._open_segment
        if decoded and (is_first or segment in self._decoded):
            self._decoded_bytes[segment] += sum(map(wire.unpacked_size, bodies))
            self._decoded.setdefault(segment, []).extend(decoded)
        if not decoded or self._decoded_bytes.total() > MOST_DECODED_BYTES:
            self._decoded.pop(segment, None)
            del self._decoded_bytes[segment]

    def _segments(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob(f"*{SUFFIX}") if path.stem.isdecimal())

    def _path(self, segment: int) -> Path:
        return self._folder / f"{segment:012}{SUFFIX}"


class _Entry(NamedTuple):
    body: bytes
    batch: wire.Batch
    backfill_bytes: int


class GroupCommit:
    """Lets all the requests that arrive during one write to the log share the next."""

    def __init__(self, durable_log: WriteAheadLog) -> None:
        self.log = durable_log
        self._unwritten_backfill = 0
        self._write_lock = asyncio.Lock()
        self._gathering: tuple[list[_Entry], asyncio.Task[None]] | None = None

    @property
    def backfill_bytes(self) -> int:
        """All the backfill that is not yet in Parquet."""
        return self.log.backfill_bytes + self._unwritten_backfill

    async def append(self, body: bytes, batch: wire.Batch, *, is_backfill: bool) -> None:
        if self._gathering is None:
            group: list[_Entry] = []
            self._gathering = group, asyncio.create_task(self._write(group))
        group, written = self._gathering
        group.append(entry := _Entry(body, batch, len(body) * is_backfill))
        self._unwritten_backfill += entry.backfill_bytes
        await asyncio.shield(written)

    async def _write(self, group: list[_Entry]) -> None:
        async with self._write_lock:
            self._gathering = None
            bodies, batches, backfill = zip(*group, strict=True)
            try:
                await asyncio.to_thread(self.log.append, bodies, batches, sum(backfill))
            finally:
                self._unwritten_backfill -= sum(backfill)
