"""The correlator's work apart from ingest.

The live stages take rows from the log to Parquet and to results. Reruns and housekeeping run in the background.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import polars as pl
from polars.exceptions import PanicException

from stallscope_collector import disk
from stallscope_collector.errors import is_worth_logging
from stallscope_correlator import incidents
from stallscope_correlator.analysis import risks
from stallscope_correlator.analysis.driver import analyse_all, requests
from stallscope_correlator.analysis.driver.live import GIVEN_UP_AFTER_S, LiveAnalysis, watermark
from stallscope_correlator.analysis.driver.rerun import Rerunner
from stallscope_correlator.analysis.driver.shards import Shards
from stallscope_correlator.common.settings.retention import RetentionSettings
from stallscope_correlator.inputs.ingest.flush import flush_log
from stallscope_correlator.inputs.ingest.write_ahead_log import WriteAheadLog
from stallscope_correlator.store import inbox
from stallscope_correlator.store.background import BackgroundStore, OutdatedError
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.housekeeping.result_roll_ups import roll_up_results
from stallscope_correlator.store.housekeeping.retention import Retention
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.housekeeping.task_scheduler import TaskScheduler
from stallscope_correlator.store.indexing import index
from stallscope_correlator.store.query.team_days import TeamDays
from stallscope_correlator.store.scrubber import Scrubber
from stallscope_correlator.store.writer import Store

Stage = Callable[[], bool | None]

log = logging.getLogger(__name__)


def catch_up(store: Store, startup_grace_s: int) -> None:
    """Do all the work at once, for rows that were stored with no correlator running. Nobody is paged for them."""
    if since := store.manifest.unread_from:
        until = store.manifest.newest
        analyse_all(store, startup_grace_s)
        risks.update(store, until)
        incidents.update(store, until, since=since - 1)
    while roll_up(store):
        pass
    roll_up_results(store)
    compact(store)
    index(store)


class Pipeline:
    def __init__(
        self,
        store: Store,
        startup_grace_s: int,
        now: Callable[[], float] = time.time,
        retention: RetentionSettings | None = None,
        live_on_dask_from_nodes: int = 0,
    ) -> None:
        """Without `retention`, everything is kept."""
        self.store = store
        disk.make_folder(store.folder / inbox.FOLDER)  # Were root's command to make it, nothing could leave it.
        self.log = WriteAheadLog(store.folder / "log", store.manifest.stored_segment)
        background = BackgroundStore(store)
        self.upkeep = TaskScheduler(background)
        self.shards = Shards(lambda: self.upkeep.workers, live_on_dask_from_nodes)
        # Final minutes, roll-ups and merges need the most memory, so they take turns on one thread.
        bulk = ThreadPoolExecutor(1, "bulk")
        self._analysis = LiveAnalysis(store, startup_grace_s, self.shards, bulk)
        self._rerunner = Rerunner(background, startup_grace_s, self.shards)
        self._scrubber = Scrubber(background, now)
        self._now = now
        self._live_stages: dict[str, Stage] = {
            "flush": self._flush,
            "inbox": self._collect,
            "analysis": self._analyse,
            "risks": lambda: risks.update(store, store.manifest.analysed_until or 0),
        }
        self._background_stages: dict[str, Stage] = {
            "reanalysis": self._rerunner.step_unless_resting,
            "roll_up": self._each_minute(lambda: bulk.submit(self.upkeep.roll_up).result()),
            "roll_up_results": self._each_minute(lambda: roll_up_results(background)),
            "team_days": TeamDays(background, now).step,
            "retention": self._each_minute(Retention(background, retention, now).apply if retention else lambda: None),
            "compaction": lambda: bulk.submit(self.upkeep.compact).result(),
            "index": lambda: index(background),
            "damage": self._scrubber.step,
            "sweep": store.sweep,
        }
        self.failures = Counter(dict.fromkeys([*self._live_stages, *self._background_stages], 0))

    def analyse_rows(self, frames: Mapping[str, pl.DataFrame]) -> None:
        """Take raw rows that did not come through the log. Call it on the writer's thread, as they are stored."""
        self._analysis.add(frames)

    def cycle(self) -> None:
        """All the work in turn, where nobody waits for an alert."""
        self.run_live()
        while self._run({"reanalysis": self._rerunner.step})["reanalysis"]:
            pass
        self.run_background()

    def run_live(self) -> None:
        """What alerts wait for. The lock keeps compaction from merging a file before risks have seen that it is new."""
        with self.store.lock:
            self._run(self._live_stages)

    def run_background(self) -> bool:
        """It may run on another thread, beside `run_live`. Return whether a rerun is waiting for its next step."""
        return self._run(self._background_stages)["reanalysis"]

    def _run(self, stages: dict[str, Stage]) -> dict[str, bool]:
        """A stage that fails changes nothing, holds up no other, and is tried again next time."""
        has_more = dict.fromkeys(stages, False)
        for name, stage in stages.items():
            try:
                has_more[name] = bool(stage())
            except OutdatedError:
                has_more[name] = True
            except (Exception, PanicException) as error:  # Polars may panic over a damaged file.
                self._scrubber.suspect(name, error)
                self.failures[name] += 1
                if is_worth_logging(self.failures[name]):
                    log.exception("%s failed (%d times so far)", name, self.failures[name])
        return has_more

    def _flush(self) -> None:
        try:
            flush_log(self.log, self.store, self._analysis.add)
        except BaseException:
            self._analysis.forget()  # It has been given rows that are not stored.
            raise

    def _collect(self) -> None:
        inbox.collect(self.store)
        requests.collect(self.store)

    def _analyse(self) -> None:
        if (manifest := self.store.manifest).latest:
            # A busy correlator may begin a cycle before any of the next batches is in.
            expects_rows = manifest.newest > self._now() - GIVEN_UP_AFTER_S
            self._analysis.update(watermark(manifest, self._now()), expects_rows=expects_rows)

    def _each_minute(self, work: Stage) -> Stage:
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
