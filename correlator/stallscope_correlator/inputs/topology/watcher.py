"""Watches the configured topology files, and stores their wiring when they change."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from stallscope_collector.errors import UserError
from stallscope_collector.file_watch import FileWatch
from stallscope_correlator.inputs.topology import TopologyFile, files, history
from stallscope_correlator.store import records
from stallscope_correlator.store.writer import Change

CONFIGURED = "config:"

log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, patterns: Sequence[Path], now: Callable[[], float]) -> None:
        self._patterns = patterns
        self._now = now
        self._watches: dict[Path, FileWatch] = {}
        self._included: dict[Path, FileWatch] = {}
        self._layouts: dict[str, TopologyFile] = {}
        self._unstored = True

    def read_changed(self) -> bool:
        """Read the files that have changed, and say whether there is anything to store."""
        for path in files.matching(self._patterns):
            included = self._included.get(path)
            if self._watches.setdefault(path, FileWatch(path)).changed() or (included and included.changed()):
                self._read(path)
        return self._unstored

    def store(self, change: Change) -> None:
        snapshot, layouts = change.snapshot(), files.with_rack_feeds(self._layouts)
        for kind, rows in history.changes(snapshot, layouts, self._is_retired, int(self._now())):
            records.put(change, kind, rows)

    def stored(self) -> None:
        self._unstored = False

    def _read(self, path: Path) -> None:
        try:
            layout = files.read(path)
        except (UserError, OSError) as error:
            log.warning("topology: %s. Its last good wiring is kept", error)
            return
        if layout.includes:
            self._included[path] = FileWatch(*layout.includes)
            self._included[path].changed()
        log.info("topology: read %s%s", path, "".join(f"; {note}" for note in layout.notes))
        self._layouts[f"{CONFIGURED}{path}"], self._unstored = layout, True

    def _is_retired(self, source: str) -> bool:
        """A file that left the configuration, or a configured file's copy that the command once loaded."""
        if source.startswith(CONFIGURED):
            path = Path(source.removeprefix(CONFIGURED))
            return not any(path == pattern or path.match(str(pattern)) for pattern in self._patterns)
        return source in {history.loaded_source(Path(each.removeprefix(CONFIGURED))) for each in self._layouts}
