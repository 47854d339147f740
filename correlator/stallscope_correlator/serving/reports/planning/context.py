"""What the reports of one run share: the data, the range and the settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.settings.reports import ReportSettings
from stallscope_correlator.serving.reports.periods import Range
from stallscope_correlator.serving.reports.planning.queries import Sql, filled, query
from stallscope_correlator.serving.reports.time_arguments import moment
from stallscope_correlator.store import database
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.query import define
from stallscope_correlator.store.schemas import TELEMETRY

Row = dict[str, Any]
MOST_ROWS_READ = 30_000_000
_FINEST = {"ledger", *TELEMETRY, *(f"{table}_minutes" for table in TELEMETRY)}
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class ReportContext:
    snapshot: Snapshot
    range: Range
    settings: ReportSettings
    answers: dict[str, list[Row]] = field(default_factory=dict)

    def sql(self, name: str, by: Sequence[str], unit: str, values: Mapping[str, object]) -> str:
        edges = self.range.edges(unit) if "period" in by else [self.range.since, self.range.until]
        prices = {"price_names": [*self.settings.prices], "prices": [*self.settings.prices.values()]}
        return query(name, by, edges, {**prices, **values})

    def resolution(self, *tables: str) -> Sql:
        """Minutes, unless that would take too long."""
        since, until = self.range.since.timestamp(), self.range.until.timestamp()
        parts = (file for table in tables for file in self.snapshot.files(f"{table}_minutes"))
        rows = sum(part.rows for part in parts if part.last >= since and part.first < until)
        return Sql(f"INTERVAL 1 {'MINUTE' if rows <= MOST_ROWS_READ else 'HOUR'}")

    def fetch(self, sql: str) -> list[Row]:
        if sql not in self.answers:
            self.answers[sql] = fetch(self.snapshot, sql)
        return self.answers[sql]

    @cached_property
    def data_range(self) -> Range | None:
        return extent(self.snapshot, self.range.zone)

    @property
    def is_simulated(self) -> bool:
        return bool(self.fetch(f"SELECT 1 FROM node_states WHERE cluster = '{SIMULATED}' LIMIT 1"))

    @property
    def rules(self) -> list[tuple[datetime, int]]:
        """Each version of the rules that depends_on_rules part of the range, and from when."""
        return [(row["since"], row["rules_version"]) for row in self.fetch(self.sql("_rules", (), "", {}))]

    @property
    def rule_changes(self) -> list[tuple[datetime, int]]:
        return self.rules[1:]


def open_context(
    folder: Path, since: str | None, until: str | None, zone: tzinfo, now: datetime, settings: ReportSettings
) -> ReportContext:
    """An end of the range that is not given is the data's own."""
    snapshot = Snapshot.of(folder)
    first = None if since is None else moment(since, now, zone, "--from")
    last = None if until is None else moment(until, now, zone, "--to")
    if not (first and last):
        held = extent(snapshot, zone) or Range(now - _DAY, now, zone)
        last = last or (held.until if not first or first < held.until else max(now, first + _DAY))
        first = first or (held.since if held.since < last else last - _DAY)
    if first >= last:
        raise UserError(f"--to must come after --from, and a date means its start. This is {Range(first, last, zone)}")
    return ReportContext(snapshot, Range(first, last, zone), settings)


def extent(snapshot: Snapshot, zone: tzinfo) -> Range | None:
    """From the first that the data directory holds to the last."""
    [row] = fetch(snapshot, filled("_extent", {}))
    measured = snapshot.manifest.files.spans(*_FINEST)
    seconds = [second for part in measured for second in part.times or (part.first, part.last)]
    # The ledger knows nothing finer than a minute.
    whole_minutes = (min(seconds) // 60 * 60, max(seconds) // 60 * 60 + 60) if seconds else ()
    times = {*filter(None, row.values()), *(datetime.fromtimestamp(second, UTC) for second in whole_minutes)}
    return Range(min(times), max(times), zone) if len(times) > 1 else None


def fetch(snapshot: Snapshot, sql: str) -> list[Row]:
    try:
        with database.connect(snapshot) as connection:
            define(connection, snapshot, used_in=sql)
            return database.as_dicts(connection.execute(sql))
    except duckdb.Error as error:
        raise UserError(database.bucket_failure(error) or str(error)) from error
