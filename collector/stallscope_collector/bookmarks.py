"""Saves where each source of events resumes after a restart, once its last event is in the spool."""

import logging
from contextlib import suppress
from pathlib import Path

import msgspec

from stallscope_collector import disk, wire
from stallscope_collector.tables.events import Event

VERSION = 1

log = logging.getLogger(__name__)


class _Versioned(msgspec.Struct):
    version: int = VERSION


class _Saved(_Versioned):
    sources: dict[str, str] = {}


class Bookmarks:
    """Losing them costs nothing but repeats, which the `event` view hides."""

    def __init__(self, spool: Path) -> None:
        self._path = spool / "bookmarks.json"
        self._is_newer = False
        self.sources: dict[str, str] = {}
        with suppress(OSError, ValueError):
            content = self._path.read_bytes()
            self._is_newer = msgspec.json.decode(content, type=_Versioned).version > VERSION
            if self._is_newer:
                log.warning("%s is of a newer format, so it is left alone and events may repeat", self._path)
            else:
                self.sources = msgspec.json.decode(content, type=_Saved).sources

    def note(self, spooled: wire.Batch) -> None:
        if (events := spooled.tables.get(Event.table)) and not self._is_newer:
            pairs = zip(events.labels["source"], events.labels["bookmark"], strict=True)
            self.sources = self.sources | {source: bookmark for source, bookmark in pairs if source and bookmark}
            try:
                disk.write_atomically(self._path, msgspec.json.encode(_Saved(sources=self.sources)))
            except OSError as error:
                log.debug("cannot save bookmarks: %s", error)
