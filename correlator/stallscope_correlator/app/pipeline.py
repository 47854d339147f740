"""The correlator's work apart from ingest: from the log to Parquet, to results, to history, to fewer files."""

import logging
import time
from collections import Counter
from collections.abc import Callable

from polars.exceptions import PanicException

from stallscope_collector import disk
from stallscope_collector.errors import is_worth_logging
from stallscope_correlator import incidents
from stallscope_correlator.analysis import risks
from stallscope_correlator.analysis.attribution.analysis import Analysis
from stallscope_correlator.analysis.attribution.live import LiveAnalysis
from stallscope_correlator.analysis.attribution.runner import update_results, watermark
from stallscope_correlator.analysis.reanalysis import swap
from stallscope_correlator.common.settings.retention import RetentionSettings
from stallscope_correlator.inputs.ingest.backfill import Backfill
from stallscope_correlator.inputs.ingest.flush import flush_log
from stallscope_correlator.inputs.ingest.write_ahead_log import WriteAheadLog
from stallscope_correlator.store import inbox
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.housekeeping.result_roll_ups import fold
from stallscope_correlator.store.housekeeping.retention import Retention
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.housekeeping.task_scheduler import TaskScheduler
from stallscope_correlator.store.indexing import index
from stallscope_correlator.store.query.team_days import TeamDays
from stallscope_correlator.store.scrubber import Scrubber
from stallscope_correlator.store.writer import Store

log = logging.getLogger(__name__)


def catch_up(store: Store, startup_grace_s: int) -> None:
    """Do all the work at once, for rows that were stored with no correlator running. Nobody is paged for them."""
    if since := store.manifest.unread_from:
        until = store.manifest.newest
        update_results(store, Analysis(startup_grace_s), until)
        risks.update(store, until)
        incidents.update(store, until, since=since - 1)
    while roll_up(store):
        pass
    fold(store)
    compact(store)
    index(store)


class Pipeline:
    def __init__(
        self,
        store: Store,
        startup_grace_s: int,
        now: Callable[[], float] = time.time,
        retention: RetentionSettings | None = None,
    ) -> None:
        """Without `retention`, everything is kept."""
        self.store = store
        disk.make_folder(store.folder / inbox.FOLDER)  # Were root's command to make it, nothing could leave it.
        self.log = WriteAheadLog(store.folder / "log", store.manifest.stored_segment)
        self._analysis = LiveAnalysis(store, lambda: Analysis(startup_grace_s))
        self.upkeep = TaskScheduler(store)
        self._patrol = Scrubber(store, now)
        self._now = now
        backfill = Backfill()
        self._stages: dict[str, Callable[[], object]] = {
            "flush": lambda: flush_log(self.log, store, backfill),
            "inbox": lambda: inbox.collect(store),
            "reanalysis": lambda: swap.collect(store),
            "analysis": self._analyse,
            "risks": lambda: risks.update(store, store.manifest.analysed_until or 0),
            "roll_up": self._each_minute(self.upkeep.roll_up),
            "fold": self._each_minute(lambda: fold(store)),
            "team_days": TeamDays(store, now).step,
            "retention": self._each_minute(Retention(store, retention, now).apply if retention else lambda: None),
            "compaction": self.upkeep.compact,
            "index": lambda: index(store),
            "damage": self._patrol.step,
            "sweep": store.sweep,
        }
        self.failures = Counter(dict.fromkeys(self._stages, 0))

    def cycle(self) -> None:
        """Run each stage once. One that fails changes nothing, holds up no other, and is tried again next time."""
        for name, stage in self._stages.items():
            try:
                stage()
            except (Exception, PanicException) as error:  # Polars may panic over a damaged file.
                self._patrol.suspect(name, error)
                self.failures[name] += 1
                if is_worth_logging(self.failures[name]):
                    log.exception("%s failed (%d times so far)", name, self.failures[name])

    def _analyse(self) -> None:
        manifest = self.store.manifest
        if not manifest.latest:
            return
        until = watermark(manifest, self._now())
        if manifest.unanalysed_from or manifest.repairing_from or until != manifest.analysed_until:
            self._analysis.update(until)

    def _each_minute(self, work: Callable[[], bool | None]) -> Callable[[], None]:
        """A stage that runs once the rows of another minute are in, or again if it returned True for more to do."""
        done_for: tuple[int, float] | None = None

        def stage() -> None:
            nonlocal done_for
            manifest = self.store.manifest
            minute = watermark(manifest, self._now()) // 60 if manifest.latest else 0
            # With every agent silent the data's time stands still, while late rows may yet come.
            if done_for is None or minute != done_for[0] or self._now() >= done_for[1] + 90:
                done_for = None if work() else (minute, self._now())

        return stage
