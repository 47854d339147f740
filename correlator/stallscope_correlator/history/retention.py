"""Removes what is past its age or over the disk budget, a file at a time, and only once it has been used."""

import logging
from bisect import bisect
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import accumulate

from stallscope_collector.clock import DAY, HOUR
from stallscope_correlator.history import ageing
from stallscope_correlator.history.incidents import rows_to_keep
from stallscope_correlator.settings.retention import RetentionSettings
from stallscope_correlator.store.manifest import FOREVER, Calendar, Manifest, Part, Removal
from stallscope_correlator.store.schemas import FOLD_DELAY_S
from stallscope_correlator.store.summaries import SUMMARISED
from stallscope_correlator.store.writer import Store

GIB = 2**30
NOTICE_S = HOUR
FILES_AT_ONCE, ROWS_AT_ONCE = 32, 6_000_000
"""A backlog is taken in steps, so that analysis goes on."""
RESOLUTIONS = {
    **dict.fromkeys((*SUMMARISED, "timeline"), "raw"),
    **{f"{table}_minutes": "minutes" for table in (*SUMMARISED, "timeline")},
    **{f"{table}_hours": "hours" for table in SUMMARISED},
}

log = logging.getLogger(__name__)


class Retention:
    def __init__(self, store: Store, settings: RetentionSettings, now: Callable[[], float]) -> None:
        self._store = store
        self._settings = settings
        self._now = now
        self._calendar = store.manifest.calendar if store.manifest.calendar.today else Calendar(self._today())
        self._notice_given: float | None = None
        self._warned_of_budget = False

    def apply(self) -> bool:
        """Return whether anything was removed, in which case there may be more."""
        calendar = ageing.turned_to(self._calendar, self._today(), doubt_s=self._settings.raw_days * DAY)
        if (expired := self._expired(ageing.believed(calendar))) and self._notice_has_run():
            parts, reason = expired, "age"
        else:
            parts, reason = self._over_budget(), "disk_budget"
        if parts:
            resolution = RESOLUTIONS[parts[0].table]
            alike = [part for part in parts if RESOLUTIONS[part.table] == resolution]
            enough = bisect(list(accumulate(part.rows for part in alike)), ROWS_AT_ONCE) + 1
            self._remove(alike[: min(enough, FILES_AT_ONCE)], resolution, reason)
        self._keep(calendar)
        return bool(parts)

    def _today(self) -> int:
        return min(int(self._now()), self._store.manifest.newest)

    def _keep(self, calendar: Calendar) -> None:
        new = set(calendar.leaps) - set(self._calendar.leaps)
        with self._store.change() as change:
            change.manifest.calendar = self._calendar = calendar
        for start, end in new:
            log.warning(
                "the newest row has leapt from %s to %s. In case the clock is wrong, that is not age until raw_days "
                "have passed",
                *(datetime.fromtimestamp(each, UTC) for each in (start, end)),
            )

    def _removable(self, begun_by: dict[str, float]) -> list[Part]:
        """Rolled up, and an hour older than anything that analysis has yet to read. The oldest come first.

        Only the given resolutions are looked at, each up to its time.
        """
        snapshot = self._store.snapshot()
        manifest, folded = snapshot.manifest, snapshot.folded_until("timeline") - FOLD_DELAY_S
        analysed = min(max(manifest.states, default=0), manifest.unread_from or FOREVER)

        def is_summed_up(part: Part) -> bool:
            if part.table == "timeline":
                return (part.times[1] if part.times else part.last) < folded
            return part.table not in SUMMARISED or part.stage != "new"

        tables = {table: begun_by[resolution] for table, resolution in RESOLUTIONS.items() if resolution in begun_by}
        aging = (part for table, last in tables.items() for part in snapshot.parts(table, last=last))
        return sorted((part for part in aging if _end(part) <= analysed - HOUR and is_summed_up(part)), key=_end)

    def _expired(self, today: int) -> list[Part]:
        days = {
            "raw": self._settings.raw_days,
            "minutes": self._settings.minute_days,
            "hours": self._settings.hour_days,
        }
        ends = {resolution: today - kept * DAY for resolution, kept in days.items()}
        return [p for p in self._removable(ends) if p.stage != "kept" and _end(p) <= ends[RESOLUTIONS[p.table]]]

    def _notice_has_run(self) -> bool:
        if self._store.manifest.removals:
            return True
        if self._notice_given is None:
            self._notice_given = self._now()
            log.warning(
                "in an hour, raw rows older than %g days will be removed from %s for the first time. "
                "To keep them, raise raw_days in [correlator.retention] and restart",
                self._settings.raw_days,
                self._store.folder,
            )
        return self._now() >= self._notice_given + NOTICE_S

    def _over_budget(self) -> list[Part]:
        """The oldest raw files. Those kept for incidents go only when there are no others."""
        excess = self._bytes_used() - self._settings.disk_budget_gib * GIB
        raw = self._removable({"raw": FOREVER}) if excess > 0 else []
        ordinary, chosen = [part for part in raw if part.stage != "kept"], []
        for part in ordinary if ordinary or not raw or self._is_behind() else raw:
            if excess > 0:
                chosen.append(part)
                excess -= part.bytes
        stuck = excess > 0 and not chosen
        if stuck and not self._warned_of_budget:
            log.warning("the data is %.3g GiB over disk_budget_gib, and no raw rows can be removed yet", excess / GIB)
        self._warned_of_budget = stuck
        return chosen

    def _bytes_used(self) -> int:
        manifest = self._store.manifest
        states = (self._store.folder / path for path in manifest.states.values())
        tables = sum(each.bytes for each in manifest.parts.spans())
        return tables + sum(path.stat().st_size for path in states if path.exists())

    def _is_behind(self) -> bool:
        """Old raw rows wait for a roll-up or for analysis. An incident's must not go in their place."""
        manifest = self._store.manifest
        long_ago = manifest.newest - 2 * HOUR
        raw = (part for table in SUMMARISED for part in manifest.parts.of(table, last=long_ago))
        return any(part.stage != "kept" and part.last < long_ago for part in raw)

    def _remove(self, parts: list[Part], resolution: str, reason: str) -> None:
        before, freed = max(map(_end, parts)), sum(part.bytes for part in parts)
        unsifted = [part for part in parts if resolution == "raw" and part.stage != "kept"]
        with self._store.change() as change:
            manifest = change.manifest
            for part, rows in rows_to_keep(self._store.snapshot(), unsifted, self._settings.incident_margin_s):
                change.add_part(part.table, rows, stage="kept")
            freed -= sum((change.folder / path).stat().st_size for path in change.written)
            for part in parts:
                manifest.parts.remove(part)
            if resolution == "raw":
                manifest.raw_from = max(manifest.raw_from, before)
            elif resolution == "minutes":
                manifest.minutes_from = max(manifest.minutes_from, before)
            _record(manifest, Removal(resolution, reason, int(self._now()), before, max(freed, 0)))
        what = f"{resolution} data{'' if unsifted or resolution != 'raw' else ' of incidents'}"
        level, why = (logging.INFO, "its age") if reason == "age" else (logging.WARNING, "disk_budget_gib")
        log.log(level, "removed %s from before %s because of %s", what, datetime.fromtimestamp(before, UTC), why)


def _end(part: Part) -> int:
    """The time before which data is incomplete without this file. A rerun reads the timeline from before its state."""
    if part.table == "timeline":
        return part.last + HOUR
    return part.last + {"raw": 1, "minutes": 60, "hours": HOUR}[RESOLUTIONS[part.table]]


def _record(manifest: Manifest, new: Removal) -> None:
    alike = [old for old in manifest.removals if (old.resolution, old.reason) == (new.resolution, new.reason)]
    before, freed = max(each.before for each in (new, *alike)), sum(each.bytes for each in (new, *alike))
    others = (old for old in manifest.removals if old not in alike)
    manifest.removals = (*others, Removal(new.resolution, new.reason, new.time, before, freed))
