"""Reports for capacity planners. Each is a file that sets `REPORT`, beside a query of the same name."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import ClassVar, NamedTuple

from stallscope_collector import plugins
from stallscope_collector.errors import UserError
from stallscope_correlator.serving.reports.charts import Bar, BarChart, Chart, ChartSeries, Region, TimeChart
from stallscope_correlator.serving.reports.colours import COLOURS
from stallscope_correlator.serving.reports.periods import UNIT_SECONDS
from stallscope_correlator.serving.reports.planning.context import ReportContext, Row
from stallscope_correlator.serving.reports.planning.number_formats import period_name

PERIODS_IN_A_TABLE, PERIODS_IN_A_CHART = 31, 130
_COLUMNS = {"job": ("cluster", "job", "attempt"), "user": ("owner",)}


class TrendSeries(NamedTuple):
    """A column, as a series of a trend."""

    column: str
    name: str
    colour: str
    dashed: bool = False

    def value(self, row: Row, length: timedelta) -> float | None:
        """GPU-hours become GPUs, so that a period that the range cuts short does not look like a dip."""
        found: float | None = row[self.column]
        return found * 3600 / length.total_seconds() if found and self.column.endswith("_gpu_hours") else found


class Report(ABC):
    """One query gives its rows, its total and its trend, by grouping them differently."""

    name: ClassVar[str]
    question: ClassVar[str]
    position: ClassVar[int]
    """Among all reports, on one page."""
    groupings: ClassVar[tuple[str, ...]]
    """`period` stands for every unit of time."""
    default_by: ClassVar[tuple[str, ...]]
    always_by: ClassVar[tuple[str, ...]] = ()
    needs: ClassVar[str]
    """Where its data comes from, for when it has none."""
    definitions: ClassVar[tuple[str, ...]]
    depends_on_rules: ClassVar[bool] = False
    """Whether its figures depend on the rules of attribution."""

    def __init__(self, context: ReportContext, by: Sequence[str] = ()) -> None:
        self.context, self.settings, self.asked_by = context, context.settings, by
        if unknown := [each for each in by if not self.groups_by(each)]:
            known = ", ".join(self.groupings).replace("period", ", ".join(UNIT_SECONDS))
            raise UserError(f"the {self.name} report cannot group by {unknown[0]!r}. It can by: {known}")
        if len(units := {each for each in by if each in UNIT_SECONDS}) > 1:
            raise UserError(f"group by one unit of time, not by {' and '.join(sorted(units))}")
        self.unit = units.pop() if units else context.range.unit_for(PERIODS_IN_A_TABLE)
        groups = ("period" if each in UNIT_SECONDS else each for each in [*(by or self.default_by), *self.always_by])
        self.by = tuple(dict.fromkeys(column for each in groups for column in _COLUMNS.get(each, (each,))))

    @classmethod
    def groups_by(cls, grouping: str) -> bool:
        return ("period" if grouping in UNIT_SECONDS else grouping) in cls.groupings

    @abstractmethod
    def findings(self) -> Iterator[str]:
        """The answer in words, most important first."""

    @abstractmethod
    def coverage(self) -> str:
        """How much of what the answer needs was measured."""

    @abstractmethod
    def charts(self) -> Iterator[Chart]: ...

    def values(self, by: Sequence[str]) -> Mapping[str, object]:
        """For the query's own `$names`."""
        return {}

    def caveats(self) -> Iterator[str]:
        span, held = self.context.range, self.context.data_range
        if self.context.is_simulated:
            yield "These figures are SIMULATED."
        if held and (min(held.until, span.until) - max(held.since, span.since)).total_seconds() < 0.95 * span.seconds:
            yield f"The data runs only from {held}, but means are over the whole range."
        for time, version in self.context.rule_changes if self.depends_on_rules else ():
            yield f"The rules changed to version {version} at {span.local(time)}, so before and after may not compare."

    def why_empty(self) -> str:
        held = self.context.data_range
        holds = f"The data runs from {held}" if held else f"{self.context.snapshot.folder} holds no data yet"
        return f"Nothing to report for {self.context.range}. This report needs {self.needs}. {holds}."

    @property
    def sql(self) -> str:
        return self.context.sql(self.name, self.by, self.unit, self.values(self.by))

    @property
    def rows(self) -> list[Row]:
        return self.grouped(self.by)

    @property
    def total(self) -> Row:
        return self.grouped(())[0]

    def grouped(self, by: Sequence[str], unit: str | None = None) -> list[Row]:
        return self.context.fetch(self.context.sql(self.name, by, unit or self.unit, self.values(by)))

    def label(self, row: Row, column: str | None = None) -> str:
        """What a row is called, or one of the columns that group it."""
        if column is None:
            return " · ".join(self.label(row, each) for each in self.by if each != "attempt" and row[each]) or "(none)"
        if isinstance(value := row[column], datetime):
            return period_name(value.astimezone(self.context.range.zone), self.unit)
        return "(none)" if value is None else str(value)

    def bars(self, title: str, column: str, split: str) -> Chart:
        """A bar of GPU-hours for each row, split by state."""
        parts: dict[str, dict[str, float]] = {self.label(row): defaultdict(float) for row in self.rows}
        for row in self.grouped(list(dict.fromkeys([*self.by, split]))):
            parts[self.label(row)][row[split]] += row[column]
        return BarChart(title, "GPU-hours", [Bar(*each) for each in parts.items()], COLOURS)

    def trend(
        self,
        title: str,
        unit: str,
        stacks: Sequence[TrendSeries] = (),
        lines: Sequence[TrendSeries] = (),
        split: str = "",
    ) -> Chart:
        """The report's own rows by period. With `split`, a series shows the rows that have its name in that column."""
        step = self.context.range.unit_for(PERIODS_IN_A_CHART)
        edges = self.context.range.edges(step)
        rows = {(row["period"], row.get(split)): row for row in self.grouped([*filter(None, ["period", split])], step)}

        def series(each: TrendSeries) -> ChartSeries:
            found = ((rows.get((start, each.name if split else None)), end - start) for start, end in pairwise(edges))
            values = [None if row is None else each.value(row, length) for row, length in found]
            return ChartSeries(each.name, each.colour, values, each.dashed)

        changes = self.context.rule_changes if self.depends_on_rules else []
        marks = [Region(f"rules v{version}", "currentColor", at.timestamp(), at.timestamp()) for at, version in changes]
        times, zone = [edge.timestamp() for edge in edges], self.context.range.zone
        return TimeChart(f"{title}, by {step}", unit, times, [*map(series, lines)], [*map(series, stacks)], marks, zone)


def reports() -> dict[str, type[Report]]:
    return {kind.name: kind for kind in sorted(plugins.collect(__name__, "REPORT"), key=lambda kind: kind.position)}
