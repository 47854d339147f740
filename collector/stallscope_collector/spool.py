"""The spool: keeps batches on disk until the correlator acknowledges them, one file each, in the wire format."""

import logging
import threading
from collections import Counter, OrderedDict
from contextlib import suppress
from pathlib import Path

from stallscope_collector import disk, wire
from stallscope_collector.errors import is_worth_logging

SUFFIX = ".batch"
DIGITS = 12
REFUSED = "refused"
BLOCK_BYTES = 4096
MOST_IN_MEMORY = 720
MOST_REFUSED = 100

log = logging.getLogger(__name__)


class Spool:
    """Its methods block on the disk, and may be called from several threads."""

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self._folder = folder
        self._limit_bytes = limit_bytes
        self._lock = threading.RLock()
        self._sizes: OrderedDict[int, int] = OrderedDict()
        self._in_memory: dict[int, bytes] = {}
        self.size_bytes = 0
        self.lost: Counter[str] = Counter(dropped=0, damaged=0, refused=0)
        for leftover in folder.glob(f"*{disk.UNFINISHED}"):
            leftover.unlink()
        for path in sorted(folder.glob("[0-9]" * DIGITS + SUFFIX)):
            self._note(int(path.stem), path.stat().st_size)
        self._next_number = max(self._sizes, default=0) + 1

    def __len__(self) -> int:
        return len(self._sizes)

    def ends(self) -> tuple[int, int] | None:
        """The numbers of the oldest and the newest batch."""
        with self._lock:
            return (next(iter(self._sizes)), next(reversed(self._sizes))) if self._sizes else None

    def add(self, batch: wire.Batch) -> None:
        """Keep the batch, at the cost of the oldest if the spool is full."""
        body = wire.encode(batch)
        with self._lock:
            number, self._next_number = self._next_number, self._next_number + 1
            self._note(number, len(body))
            while len(self) > 1 and self.size_bytes > self._limit_bytes:
                self._lose(next(iter(self._sizes)), "dropped", "the spool is full")
            try:
                disk.write_atomically(self._path(number), body)
            except OSError as error:
                self._keep_in_memory(number, body, error)
            else:
                self._write_those_in_memory()

    def read(self, number: int) -> wire.Batch | None:
        """Return the batch, unless it cannot be read or was dropped meanwhile."""
        with self._lock:
            if number not in self._sizes:
                return None
            try:
                return wire.decode(self._in_memory.get(number) or self._path(number).read_bytes())
            except wire.MalformedBatchError as error:
                self._lose(number, "damaged", str(error))
            except (wire.UnsupportedBatchError, OSError) as error:
                self._skip(number, error)
            return None

    def remove(self, number: int) -> None:
        with self._lock:
            self.size_bytes -= self._sizes.pop(number, 0)
            if self._in_memory.pop(number, None) is None:
                with suppress(OSError):  # At worst it is sent again after a restart, and known for a repeat.
                    self._path(number).unlink()

    def set_aside(self, number: int, reason: str) -> None:
        """Keep a batch that cannot be delivered where a person can look at it."""
        with self._lock:
            refused = self._folder / REFUSED
            with suppress(OSError):  # It may be in memory only, or the disk may be full.
                refused.mkdir(exist_ok=True)
                self._path(number).rename(refused / f"{self._path(number).stat().st_mtime_ns}-{number}{SUFFIX}")
                for oldest in sorted(refused.iterdir())[:-MOST_REFUSED]:
                    oldest.unlink()
            self._lose(number, "refused", f"{reason} (see {refused})")

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:0{DIGITS}}{SUFFIX}"

    def _note(self, number: int, size: int) -> None:
        self._sizes[number] = -(-size // BLOCK_BYTES) * BLOCK_BYTES
        self.size_bytes += self._sizes[number]

    def _keep_in_memory(self, number: int, body: bytes, error: OSError) -> None:
        """A full or broken disk is when the node most needs watching."""
        if not self._in_memory:
            log.warning("cannot write to the spool, so batches wait in memory: %s", error)
        self._in_memory[number] = body
        if len(self._in_memory) > MOST_IN_MEMORY:
            self._lose(next(iter(self._in_memory)), "dropped", str(error))

    def _write_those_in_memory(self) -> None:
        with suppress(OSError):  # The rest wait for more room.
            for number in list(self._in_memory):
                disk.write_atomically(self._path(number), self._in_memory[number])
                del self._in_memory[number]

    def _skip(self, number: int, error: Exception) -> None:
        """The file stays as it is. A newer release may read it, or this one once the disk is well."""
        self.size_bytes -= self._sizes.pop(number)
        self._in_memory.pop(number, None)
        self._count(number, "refused", f"{error}; it is tried again at the next start")

    def _lose(self, number: int, how: str, reason: str) -> None:
        self.remove(number)
        self._count(number, how, reason)

    def _count(self, number: int, how: str, reason: str) -> None:
        self.lost[how] += 1
        if is_worth_logging(self.lost[how]):
            log.warning("batch %d %s (%d so far): %s", number, how, self.lost[how], reason)
