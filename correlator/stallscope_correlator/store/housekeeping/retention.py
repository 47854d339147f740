"""Removes files that are past their age or over the disk budget, once they are rolled up and analysed."""

import logging
from bisect import bisect
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import accumulate

from stallscope_collector.clock import DAY, HOUR
from stallscope_correlator.common.settings.retention import RetentionSettings
from stallscope_correlator.store import damage
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.housekeeping import retention_clock
from stallscope_correlator.store.housekeeping.incident_windows import rows_to_keep
from stallscope_correlator.store.manifest import FOREVER, Manifest, Removal, RetentionClock
from stallscope_correlator.store.roll_up_columns import SUMMARISED
from stallscope_correlator.store.schemas import IMPORTED, ROLL_UP_DELAY_S
from stallscope_correlator.store.writer import Store

GIB = 2**30
GRACE_PERIOD_S = HOUR
FILES_AT_ONCE, ROWS_AT_ONCE = 32, 6_000_000
"""A backlog is taken in steps, so that analysis goes on."""
RESOLUTIONS = {
    **dict.fromkeys((*SUMMARISED, "timeline"), "raw"),
    **{f"{table}_minutes": "minutes" for table in (*SUMMARISED, "timeline")},
    **dict.fromkeys(IMPORTED.values(), "minutes"),
    **{f"{table}_hours": "hours" for table in SUMMARISED},
}

log = logging.getLogger(__name__)


class Retention:
    def __init__(self, store: Store, settings: RetentionSettings, now: Callable[[], float]) -> None:
        self._store = store
        self._settings = settings
        self._now = now
        self._calendar = store.manifest.calendar if store.manifest.calendar.today else RetentionClock(self._today())
        self._warned_at: float | None = None
        self._warned_of_budget = False

    def apply(self) -> bool:
        """Return whether anything was removed, in which case there may be more."""
        calendar = retention_clock.advanced_to(self._calendar, self._today(), distrust_s=self._settings.raw_days * DAY)
        if (expired := self._expired(retention_clock.trusted_time(calendar))) and self._grace_period_is_over():
            files, reason = expired, "age"
        else:
            files, reason = self._over_budget(), "disk_budget"
        if files:
            resolution = RESOLUTIONS[files[0].table]
            alike = [file for file in files if RESOLUTIONS[file.table] == resolution]
            enough = bisect(list(accumulate(file.rows for file in alike)), ROWS_AT_ONCE) + 1
            self._remove(alike[: min(enough, FILES_AT_ONCE)], resolution, reason)
        self._save_clock(calendar)
        return bool(files)

    def _today(self) -> int:
        return min(int(self._now()), self._store.manifest.newest)

    def _save_clock(self, calendar: RetentionClock) -> None:
        new = set(calendar.leaps) - set(self._calendar.leaps)
        with self._store.change() as change:
            change.manifest.calendar = self._calendar = calendar
        for start, end in new:
            log.warning(
                "the time of the newest row has jumped from %s to %s. In case the clock is wrong, retention does not "
                "count the skipped time until raw_days have passed",
                *(datetime.fromtimestamp(each, UTC) for each in (start, end)),
            )

    def _removable(self, begun_by: dict[str, float]) -> list[DataFile]:
        """Rolled up, and an hour older than anything that analysis has yet to read. The oldest come first.

        Only the given resolutions are looked at, each up to its time.
        """
        snapshot = self._store.snapshot()
        manifest, rolled_up = snapshot.manifest, snapshot.rolled_up_until("timeline") - ROLL_UP_DELAY_S
        analysed = min(manifest.final_until, manifest.unread_from or FOREVER)

        def is_summed_up(file: DataFile) -> bool:
            if file.table == "timeline":
                return (file.times[1] if file.times else file.last) < rolled_up
            return file.table not in SUMMARISED or file.stage != "new"

        tables = {table: begun_by[resolution] for table, resolution in RESOLUTIONS.items() if resolution in begun_by}
        aging = (file for table, last in tables.items() for file in snapshot.files(table, last=last))
        return sorted((file for file in aging if _end(file) <= analysed - HOUR and is_summed_up(file)), key=_end)

    def _expired(self, today: int) -> list[DataFile]:
        days = {
            "raw": self._settings.raw_days,
            "minutes": self._settings.minute_days,
            "hours": self._settings.hour_days,
        }
        ends = {resolution: today - kept * DAY for resolution, kept in days.items()}
        return [p for p in self._removable(ends) if p.stage != "kept" and _end(p) <= ends[RESOLUTIONS[p.table]]]

    def _grace_period_is_over(self) -> bool:
        if self._store.manifest.removals:
            return True
        if self._warned_at is None:
            self._warned_at = self._now()
            log.warning(
                "in an hour, raw rows older than %g days will be removed from %s for the first time. "
                "To keep them, raise raw_days in [correlator.retention] and restart",
                self._settings.raw_days,
                self._store.folder,
            )
        return self._now() >= self._warned_at + GRACE_PERIOD_S

    def _over_budget(self) -> list[DataFile]:
        """The oldest raw files. Those kept for incidents go only when there are no others."""
        excess = self._bytes_used() - self._settings.disk_budget_gib * GIB
        raw = self._removable({"raw": FOREVER}) if excess > 0 else []
        ordinary, chosen = [file for file in raw if file.stage != "kept"], []
        for file in ordinary if ordinary or not raw or self._is_behind() else raw:
            if excess > 0:
                chosen.append(file)
                excess -= file.bytes
        stuck = excess > 0 and not chosen
        if stuck and not self._warned_of_budget:
            log.warning("the data is %.3g GiB over disk_budget_gib, and no raw rows can be removed yet", excess / GIB)
        self._warned_of_budget = stuck
        return chosen

    def _bytes_used(self) -> int:
        manifest = self._store.manifest
        states = (self._store.folder / path for path in manifest.states.values())
        tables = sum(each.bytes for each in manifest.files.spans())
        return tables + sum(path.stat().st_size for path in states if path.exists())

    def _is_behind(self) -> bool:
        """Whether old raw rows await a roll-up or analysis. Rows kept for incidents must not be removed instead."""
        manifest = self._store.manifest
        long_ago = manifest.newest - 2 * HOUR
        raw = (file for table in SUMMARISED for file in manifest.files.of(table, last=long_ago))
        return any(file.stage != "kept" and file.last < long_ago for file in raw)

    def _remove(self, files: list[DataFile], resolution: str, reason: str) -> None:
        before, freed = max(map(_end, files)), sum(file.bytes for file in files)
        ordinary_raw = [file for file in files if resolution == "raw" and file.stage != "kept"]
        damage.check_before_rewriting(self._store.snapshot(), ordinary_raw)
        with self._store.change() as change:
            manifest = change.manifest
            for file, rows in rows_to_keep(self._store.snapshot(), ordinary_raw, self._settings.incident_margin_s):
                change.add_rows(file.table, rows, stage="kept")
            freed -= sum((change.folder / path).stat().st_size for path in change.written)
            for file in files:
                manifest.files.remove(file)
            if resolution == "raw":
                manifest.raw_from = max(manifest.raw_from, before)
            elif resolution == "minutes":
                manifest.minutes_from = max(manifest.minutes_from, before)
            _record(manifest, Removal(resolution, reason, int(self._now()), before, max(freed, 0)))
        what = f"{resolution} data{'' if ordinary_raw or resolution != 'raw' else ' of incidents'}"
        level, why = (logging.INFO, "its age") if reason == "age" else (logging.WARNING, "disk_budget_gib")
        log.log(level, "removed %s from before %s because of %s", what, datetime.fromtimestamp(before, UTC), why)


def _end(file: DataFile) -> int:
    """The time before which data is incomplete without this file. A rerun reads the timeline from before its state."""
    if file.table == "timeline":
        return file.last + HOUR
    return file.last + {"raw": 1, "minutes": 60, "hours": HOUR}[RESOLUTIONS[file.table]]


def _record(manifest: Manifest, new: Removal) -> None:
    alike = [old for old in manifest.removals if (old.resolution, old.reason) == (new.resolution, new.reason)]
    before, freed = max(each.before for each in (new, *alike)), sum(each.bytes for each in (new, *alike))
    others = (old for old in manifest.removals if old not in alike)
    manifest.removals = (*others, Removal(new.resolution, new.reason, new.time, before, freed))
