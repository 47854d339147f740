"""What a dashboard's TOML file may say."""

from typing import Literal

import msgspec


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Variable(Table, frozen=True):
    """Without `sql` it is typed in."""

    name: str
    label: str
    about: str
    sql: str = ""
    many: bool = False
    default: str = ""


class Field(Table, frozen=True):
    """How one column or series differs from the others."""

    unit: str = ""
    width: int = 0
    link: str = ""
    """The dashboard that a cell opens. Columns `_from` and `_to`, if there are any, give its range."""
    link_by: str = ""
    """The column that names what to open there, if it is not this one."""
    warn: float | None = None
    alarm: float | None = None
    words: Literal["states", "levels"] | None = None
    """The set of colours for its texts."""


class Panel(Table, frozen=True):
    """Panels fill each line of the grid from the left."""

    kind: Literal["banner", "tiles", "table", "lines", "bars", "timeline"]
    title: str
    about: str
    size: tuple[int, int]
    empty: str
    """Why it may have nothing to show."""
    sql: str = ""
    reuses: str = ""
    """The title of a panel whose query serves this one too."""
    show: list[str] = []
    """Which of the query's series, if not all."""
    prefix: str = ""
    """Show only the series whose names begin with this and a colon, by the rest of their names."""
    unit: str = "none"
    finest: str = "1m"
    points: int = 72
    """With these, an hour is read by the minute and three days by the hour."""
    colours: Literal["states", "capacity"] | None = None
    legend: list[str] = []
    """The figures beside each series' name."""
    limit: float | None = None
    from_zero: bool = True
    wrap: bool = False
    fields: dict[str, Field] = {}


class Annotation(Table, frozen=True):
    name: str
    sql: str


class Dashboard(Table, frozen=True):
    title: str
    about: str
    panels: list[Panel]
    since: str = "now-1h"
    refresh: str = "1m"
    variables: list[Variable] = []
    annotations: list[Annotation] = []
    links: dict[str, str] = {}
