"""What the reports of one run share: the data, the range, the filters and the settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from pathlib import Path

from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.settings.reports import ReportSettings
from stallscope_correlator.serving.reports.periods import Range
from stallscope_correlator.serving.reports.planning.queries import Sql, filled, literal, period_values
from stallscope_correlator.serving.reports.planning.runner import QueryRunner, Row
from stallscope_correlator.serving.reports.time_arguments import moment
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import TELEMETRY

MOST_ROWS_READ = 30_000_000
_FINEST = {"ledger", *TELEMETRY, *(f"{table}_minutes" for table in TELEMETRY)}
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class ReportContext:
    runner: QueryRunner
    range: Range
    settings: ReportSettings
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values that are wanted of `user`, `team`, `partition`, `qos` or `cluster`."""
    units: set[str] = field(default_factory=set)
    """The units of time that queries will group by. The accounts are read once for all of them."""

    def __str__(self) -> str:
        return ", ".join([str(self.range), *(f"{name} {' or '.join(some)}" for name, some in self.filters.items())])

    def sql(self, name: str, by: Sequence[str], unit: str, values: Mapping[str, object]) -> str:
        return filled(name, {**self._values(by, unit, set()), **values})

    def fetch(self, name: str, by: Sequence[str] = (), unit: str = "", values: Mapping[str, object] = {}) -> list[Row]:
        return self.runner.fetch(name, {**self._values(by, unit, self.units), **values})

    def _values(self, by: Sequence[str], unit: str, units: set[str]) -> dict[str, object]:
        edges = self.range.edges(unit) if "period" in by else [self.range.since, self.range.until]
        cuts = sorted({*edges, *(cut for each in units for cut in self.range.edges(each))})
        wanted = (
            f'"{"owner" if name == "user" else name}" IN {literal([*some])}' for name, some in self.filters.items()
        )
        return period_values(by, edges, cuts) | {
            "filter": Sql(" AND ".join(wanted) or "true"),
            "attempts": Sql("count(DISTINCT attempt_key)"),
            "prices": self.settings.prices,
            "partition_factors": self.settings.partition_factors or None,
            "qos_factors": self.settings.qos_factors or None,
            "mount_ratings": self.settings.mount_gb_per_s,
        }

    def resolution(self, *tables: str) -> Sql:
        """Minutes, unless that would take too long."""
        since, until = self.range.since.timestamp(), self.range.until.timestamp()
        files = (file for table in tables for file in self.runner.snapshot.files(f"{table}_minutes"))
        rows = sum(file.rows for file in files if file.last >= since and file.first < until)
        return Sql(f"INTERVAL 1 {'MINUTE' if rows <= MOST_ROWS_READ else 'HOUR'}")

    def seconds_with_data(self, kind: str, span: Range | None = None) -> float:
        """`kind` is `recorded` or `measured`, as in the macro `data_spans`."""
        since, until = (span or self.range).since, (span or self.range).until
        spans = (row for row in self._data_spans if row["kind"] == kind)
        return float(
            sum(max(0, (min(row["end_time"], until) - max(row["start_time"], since)).total_seconds()) for row in spans)
        )

    @cached_property
    def _data_spans(self) -> list[Row]:
        return self.fetch("fragments/all_data_spans")

    @cached_property
    def data_range(self) -> Range | None:
        return extent(self.runner, self.range.zone)

    @cached_property
    def is_simulated(self) -> bool:
        return bool(self.runner.fetch("fragments/is_simulated", {"simulated": SIMULATED}))

    @cached_property
    def states(self) -> list[Row]:
        """The `gpu_hours` of each `state`, `blame` and `rules_version`."""
        return self.fetch("fragments/by_state")


def open_context(
    folder: Path, since: str | None, until: str | None, zone: tzinfo, now: datetime, settings: ReportSettings
) -> ReportContext:
    """An end of the range that is not given is the data's own."""
    runner = QueryRunner(Snapshot.of(folder))
    first = None if since is None else moment(since, now, zone, "--from")
    last = None if until is None else moment(until, now, zone, "--to")
    if not (first and last):
        held = extent(runner, zone) or Range(now - _DAY, now, zone)
        last = last or (held.until if not first or first < held.until else max(now, first + _DAY))
        first = first or (held.since if held.since < last else last - _DAY)
    if first >= last:
        raise UserError(f"--to must come after --from, and a date means its start. This is {Range(first, last, zone)}")
    return ReportContext(runner, Range(first, last, zone), settings)


def extent(runner: QueryRunner, zone: tzinfo) -> Range | None:
    """From the first that the data directory holds to the last."""
    [row] = runner.fetch("fragments/extent", {})
    measured = runner.snapshot.manifest.files.spans(*_FINEST)
    seconds = [second for file in measured for second in file.times or (file.first, file.last)]
    # The ledger's resolution is a minute.
    whole_minutes = (min(seconds) // 60 * 60, max(seconds) // 60 * 60 + 60) if seconds else ()
    times = {*filter(None, row.values()), *(datetime.fromtimestamp(second, UTC) for second in whole_minutes)}
    return Range(min(times), max(times), zone) if len(times) > 1 else None
