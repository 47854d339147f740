"""Records which clock dated each spooled batch, so that a batch from under a wrong clock is dated again.

An epoch is the Unix time of the kernel's boot according to some clock. Two clocks differ by their epochs, also across
restarts of the agent, because the time since the boot is the same for both.
"""

import logging
from contextlib import suppress
from pathlib import Path

import msgspec

from stallscope_collector import disk, wire
from stallscope_collector.clock import STEP_S, SharedClock

NAME = "clocks.json"
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
MOST_ENTRIES = 1000

log = logging.getLogger(__name__)


class _Entry(msgspec.Struct):
    """It holds for the batches of one run of the agent from `sequence` on, until the next entry."""

    run: str
    sequence: int
    kernel_boot: str
    epoch: float
    on_shared_clock: bool


def kernel_boot() -> str:
    with suppress(OSError):
        return BOOT_ID.read_text().strip()
    return ""


class ClockHistory:
    def __init__(self, spool: Path, boot: str) -> None:
        self._path = spool / NAME
        self._boot = boot
        self._entries: list[_Entry] = []
        self._is_saved = True
        with suppress(OSError, ValueError):
            self._entries = msgspec.json.decode(self._path.read_bytes(), type=list[_Entry])

    def note(self, batch: wire.Batch, epoch: float) -> None:
        """Call it before the batch is spooled. It writes only when the clock has changed."""
        last = self._entry_for(batch)
        if not last or last.on_shared_clock != batch.on_shared_clock or abs(last.epoch - epoch) > 1:
            entry = _Entry(batch.boot, batch.sequence, self._boot, epoch, batch.on_shared_clock)
            self._entries, self._is_saved = [*self._entries, entry][-MOST_ENTRIES:], False
        if not self._is_saved:
            try:
                disk.write_atomically(self._path, msgspec.json.encode(self._entries))
                self._is_saved = True
            except OSError as error:
                log.debug("cannot save %s: %s", self._path, error)

    def error_s(self, batch: wire.Batch, clock: SharedClock) -> int | None:
        """The seconds to add to the batch's times, or None if no correlator answered during its boot."""
        if not ((entry := self._entry_for(batch)) and entry.kernel_boot):
            return None
        shared = [
            each.epoch for each in self._entries if each.kernel_boot == entry.kernel_boot and each.on_shared_clock
        ]
        if entry.kernel_boot == self._boot:
            shared.append(clock.epoch)
        if not shared:
            return None
        error = shared[-1] - entry.epoch
        # A small difference between two readings of the shared clock is drift, and the batch was right at its time.
        return 0 if entry.on_shared_clock and abs(error) <= STEP_S else round(error)

    def _entry_for(self, batch: wire.Batch) -> _Entry | None:
        earlier = (each for each in reversed(self._entries) if each.run == batch.boot)
        return next((each for each in earlier if each.sequence <= batch.sequence), None)
