"""The inventory's settings for an exporter: which metric fills which column."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec

from stallscope_collector.sources.facility import conversion
from stallscope_collector.sources.facility.conversion import CHOICES, IDENTITY, TABLES, Conversion, match_name
from stallscope_collector.sources.facility.target import Target

_LABEL = re.compile(r"\{([^{}]+)\}")
_METRIC = re.compile(r"[a-zA-Z_:][a-zA-Z0-9_:]*")


class Mapping(Conversion, kw_only=True):
    """One `[[target.map]]`: a metric fills one column."""

    metric: str
    where: dict[str, str] = msgspec.field(default_factory=dict)
    """Regular expressions that whole labels must match, as with `=~` in PromQL."""
    table: str
    column: str
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    """Whose reading it is: text for the columns that name the target and part, with `{label}` for a label's value."""
    combine: Literal["sum", "max", "min"] | None = None

    def __post_init__(self) -> None:
        if not _METRIC.fullmatch(self.metric):
            raise ValueError(f"`{self.metric}` is not a metric's name; a filter on its labels goes in `where`")
        self.table = match_name(self.table, TABLES, "table")
        self.column = conversion.reading_column(self.table, self.column)
        self.check(self.table, self.column)
        self._check_labels()
        for label, pattern in self.where.items():
            try:
                re.compile(pattern)
            except (re.error, OverflowError) as error:
                raise ValueError(f"`where.{label}` is not a regular expression: {error}") from None

    def _check_labels(self) -> None:
        allowed = [name for name in TABLES[self.table].columns if name in IDENTITY]
        self.labels = {match_name(name, allowed, f"`{self.table}` label"): text for name, text in self.labels.items()}
        for name in CHOICES.keys() & self.labels.keys():
            self.labels[name] = match_name(self.labels[name], CHOICES[name], name)
        for name in set(allowed) - {"target", "host", "side"} - self.labels.keys():
            example = CHOICES[name][0] if name in CHOICES else "{a_label}"
            raise ValueError(f'the table `{self.table}` needs `labels.{name}`, such as "{example}"')

    def selects(self, labels: dict[str, str]) -> bool:
        return all(re.fullmatch(pattern, labels.get(name, "")) for name, pattern in self.where.items())

    def identity(self, exporter: Target, labels: dict[str, str]) -> dict[str, str]:
        """Raises KeyError for a label that the series lacks."""
        named = {name: _LABEL.sub(lambda found: labels[found[1]], text) for name, text in self.labels.items()}
        host = {"host": exporter.host} if exporter.host and "host" in TABLES[self.table].columns else {}
        return {"target": exporter.name} | host | named

    def cell(self, numbers: list[float]) -> int | str | None:
        number = {"max": max, "min": min}[self.combine](numbers) if self.combine in ("max", "min") else sum(numbers)
        return self.states.get(round(number)) if self.states else round(self.scaled(number))


class ExporterTarget(Target, frozen=True, kw_only=True):
    map: Annotated[list[Mapping], msgspec.Meta(min_length=1)]

    def __post_init__(self) -> None:
        parts = urlsplit(self.address)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("`address` must be the page's URL, such as http://HOST:9290/metrics")
        if self.credentials or parts.username is not None:
            raise ValueError("an exporter is read without credentials, in `address` or in a file")
