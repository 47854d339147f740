"""The correlator's work apart from ingest: from the log to Parquet, to results, to fewer files."""

import logging
import time
from collections import Counter
from collections.abc import Callable

from stallscope_correlator.attribution.analysis import Analysis
from stallscope_correlator.attribution.runner import update_results, watermark
from stallscope_correlator.ingest.flush import flush_log
from stallscope_correlator.ingest.log import Log
from stallscope_correlator.store import inbox
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.writer import Store

log = logging.getLogger(__name__)


class Pipeline:
    def __init__(self, store: Store, startup_grace_s: int, now: Callable[[], float] = time.time) -> None:
        self.store = store
        self.log = Log(store.folder / "log", store.manifest.stored_segment)
        self.analysed_until: int | None = None
        self._analysis = Analysis(startup_grace_s)
        self._now = now
        self._stages: dict[str, Callable[[], None]] = {
            "flush": lambda: flush_log(self.log, store),
            "inbox": lambda: inbox.collect(store),
            "analysis": self._analyse,
            "compaction": lambda: compact(store),
            "sweep": store.sweep,
        }
        self.failures = Counter(dict.fromkeys(self._stages, 0))

    def cycle(self) -> None:
        """Run each stage once. One that fails changes nothing, holds up no other, and is tried again next time."""
        for name, stage in self._stages.items():
            try:
                stage()
            except Exception:
                self.failures[name] += 1
                if self.failures[name].bit_count() == 1:  # Ever more rarely.
                    log.exception("%s failed (%d times so far)", name, self.failures[name])

    def _analyse(self) -> None:
        manifest = self.store.manifest
        if not manifest.latest:
            return
        until = watermark(manifest, self._now())
        if manifest.unanalysed_from is not None or until != self.analysed_until:
            update_results(self.store, self._analysis, until)
            self.analysed_until = until
