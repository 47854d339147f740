"""The base class of reports: their groups, rows, totals and caveats."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import ClassVar

from stallscope_collector.errors import UserError
from stallscope_correlator.serving.reports.charts import Chart
from stallscope_correlator.serving.reports.periods import UNIT_SECONDS
from stallscope_correlator.serving.reports.planning import rules
from stallscope_correlator.serving.reports.planning.context import ReportContext
from stallscope_correlator.serving.reports.planning.number_formats import length, period_name
from stallscope_correlator.serving.reports.planning.queries import Fragment, Sql, columns
from stallscope_correlator.serving.reports.planning.runner import Row

PERIODS_IN_A_TABLE = 31
JOB_FILTERS = ("user", "team", "partition", "qos", "cluster")
_COLUMNS = {"job": ("cluster", "job", "attempt"), "user": ("owner",), "array": ("cluster", "array_job")}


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
    filters: ClassVar[tuple[str, ...]] = ()
    needs: ClassVar[str]
    """Where its data comes from, for when it has none."""
    definitions: ClassVar[tuple[str, ...]]
    depends_on_rules: ClassVar[bool] = False
    means_over: ClassVar[str] = "recorded"
    """The kind of `data_spans` over which GPU-hours become GPUs."""

    def __init__(self, context: ReportContext, by: Sequence[str] = ()) -> None:
        self.context, self.settings, self.asked_by = context, context.settings, by
        if unknown := [each for each in by if not self.groups_by(each)]:
            known = ", ".join(self.groupings).replace("period", ", ".join(UNIT_SECONDS)) or "nothing"
            raise UserError(f"the {self.name} report cannot group by {unknown[0]!r}. It can by: {known}")
        if unknown := [each for each in context.filters if each not in self.filters]:
            known = ", ".join(f"--{each}" for each in self.filters) or "no filter"
            raise UserError(f"the {self.name} report cannot filter by --{unknown[0]}. It takes {known}")
        if len(units := {each for each in by if each in UNIT_SECONDS}) > 1:
            raise UserError(f"group by one unit of time, not by {' and '.join(sorted(units))}")
        self.unit = units.pop() if units else context.range.unit_for(PERIODS_IN_A_TABLE)
        groups = ("period" if each in UNIT_SECONDS else each for each in [*(by or self.default_by), *self.always_by])
        self.by = tuple(dict.fromkeys(column for each in groups for column in _COLUMNS.get(each, (each,))))
        if "period" in self.by:
            context.units.add(self.unit)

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
        if self.context.is_simulated:
            yield "These figures are SIMULATED."
        if 0 < (seconds := self.context.seconds_with_data(self.means_over)) < 0.95 * self.context.range.seconds:
            yield (
                f"Only {length(seconds)} of the range was {self.means_over}, and means are over that time. "
                f"The data runs from {self.context.data_range}."
            )
        if self.depends_on_rules:
            yield from rules.caveats(self.context)

    def why_empty(self) -> str:
        held = self.context.data_range
        holds = f"The data runs from {held}" if held else f"{self.context.runner.snapshot.folder} holds no data yet"
        return f"Nothing to report for {self.context}. This report needs {self.needs}. {holds}."

    @property
    def sql(self) -> str:
        return self.context.sql(self.name, self.by, self.unit, self.values(self.by))

    @property
    def rows(self) -> list[Row]:
        return self.grouped(self.by)

    @property
    def total(self) -> Row:
        """The last row of its table. A column that it lacks is left blank."""
        return self.grouped(())[0]

    def sums(self, *names: str) -> Row:
        """The total of a report that is always by part. A sum is unknown if any part of it is."""
        found = {column: [row[column] for row in self.grouped(self.always_by)] for column in names}
        return {column: None if None in values else sum(values) for column, values in found.items()}

    def grouped(self, by: Sequence[str], unit: str | None = None) -> list[Row]:
        return self.context.fetch(self.name, by, unit or self.unit, self.values(by))

    def figures(self, wanted: Sequence[str], by: Sequence[str], unit: str | None = None) -> list[Row]:
        """Like `grouped`, but quicker: only the wanted columns are computed, and the rows are in no order.

        Jobs cannot be counted. DuckDB would spend time on that even if the column is not wanted.
        """
        chosen = {"columns": columns([*dict.fromkeys([*by, *wanted])]), "report": Fragment(f"../{self.name}")}
        values = {**self.values(by), **chosen, "attempts": Sql("max(NULL::BIGINT)")}
        return self.context.fetch("fragments/some_columns", by, unit or self.unit, values)

    def label(self, row: Row, column: str | None = None) -> str:
        """What a row is called, or one of the columns that group it."""
        if column is None:
            return " · ".join(self.label(row, each) for each in self.by if each != "attempt" and row[each]) or "(none)"
        if isinstance(value := row[column], datetime):
            return period_name(value.astimezone(self.context.range.zone), self.unit)
        return "(none)" if value is None else str(value)
