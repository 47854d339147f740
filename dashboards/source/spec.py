"""The keys of the TOML files that describe the dashboards."""

from typing import Literal

import msgspec


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Variable(Table, frozen=True):
    """With `sql` or `choices` it is a list to pick from, and otherwise a text box."""

    name: str
    about: str
    label: str = ""
    """Without a label it is hidden, and its query runs again whenever the range changes."""
    sql: str = ""
    choices: list[str] = []
    many: bool = False


class Field(Table, frozen=True):
    """How one column or series differs from the others."""

    unit: str = ""
    width: int = 0
    link: str = ""
    """A key of `links.TARGETS`. The columns `_from` and `_to`, if the query has them, give the range to open."""
    link_by: str = ""
    """The column that names what to open, if it is not this one."""
    warn: float | None = None
    alarm: float | None = None
    words: Literal["states", "node_states", "levels", "blame"] | None = None
    """The set of colours for its texts."""


class Panel(Table, frozen=True):
    """Panels fill each line of the grid from the left. Each has a query of its own."""

    kind: Literal["banner", "tiles", "map", "table", "lines", "bars", "timeline", "heatmap"]
    title: str
    about: str
    size: tuple[int, int]
    sql: str
    empty: str = ""
    """Which data may be missing when it has no rows. It is shown after "No data: the query failed, or"."""
    all_clear: dict[str, str] = {}
    """For a table in which no rows are good news: a column, and the sentence that the query then returns in it.

    Grafana shows a failed query as an empty one, so good news must never be the text for an empty panel.
    """
    unit: str = "none"
    colours: Literal["states", "capacity", "gpus"] | None = None
    legend: list[str] = []
    """The figures beside each series' name."""
    link: str = ""
    """A key of `links.TARGETS`, to open with the name of the series that was clicked."""
    limit: float | None = None
    from_zero: bool = True
    sampled_s: int = 0
    """For rows that may be this far apart. Shorter gaps in a line are closed."""
    wrap: bool = False
    fields: dict[str, Field] = {}


class Annotation(Table, frozen=True):
    name: str
    sql: str


class Section(Table, frozen=True):
    """A file in `sections/`."""

    panels: list[Panel]
    title: str = ""
    """Of its collapsed row."""
    annotations: list[Annotation] = []


class Dashboard(Table, frozen=True):
    title: str
    about: str
    since: str = "now-1h"
    refresh: str = "1m"
    variables: list[Variable] = []
    annotations: list[Annotation] = []
    snippets: dict[str, str] = {}
    """SQL for which its queries may write `@NAME`."""
    shared: list[str] = []
    """Sections that are shown open, above its own panels."""
    panels: list[Panel] = []
    rows: list[str] = []
    """Sections that are shown as collapsed rows, below its own panels. Grafana runs their queries only when opened."""
