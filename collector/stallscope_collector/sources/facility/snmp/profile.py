"""Loads SNMP profiles, which say which of a device's objects fill which columns. See the files in `profiles/`."""

import functools
import re
from importlib import resources
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from stallscope_collector import config
from stallscope_collector.errors import UserError
from stallscope_collector.machine import Machine
from stallscope_collector.sources import SourceError
from stallscope_collector.sources.facility.conversion import CHOICES, TABLES, Conversion, match_name, reading_column

_OID = re.compile(r"\d{1,9}(\.\d{1,9}){0,40}", re.ASCII)
_WHOLE_OID = re.compile(r"1\.[0-3]\..+")


class Condition(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Holds if the object, in the same row, is one of some numbers or has some bits set in its first byte."""

    oid: str
    among: list[int] = []
    bits: int = 0

    def __post_init__(self) -> None:
        self.oid = _oid(self.oid)
        if bool(self.among) == bool(self.bits):
            raise ValueError("a condition needs either `among` or `bits`")


class ProfileColumn(Conversion, kw_only=True):
    oid: str
    """A table's column or a scalar, without any index. A row that has no value takes its parent's or the scalar."""
    suffix: str = ""
    """The end of the index, where one table holds several quantities."""
    via: str = ""
    """The column that gives this row's index in the table of `oid`."""
    key: str = ""
    """With this, `via` gives a name instead, and the row is the one that has that name in this column."""
    digits: str = ""
    """The column that says how many of the digits are decimals."""
    when: Condition | None = None
    unless: Condition | None = None
    fahrenheit: Condition | None = None
    combine: Literal["sum", "max"] | None = None
    """Makes one value of the whole column."""

    def __post_init__(self) -> None:
        self.oid = _oid(self.oid)
        optional = self.suffix, self.via, self.key, self.digits
        self.suffix, self.via, self.key, self.digits = (each and _oid(each) for each in optional)
        if self.key and not self.via:
            raise ValueError("`key` needs `via`")

    @property
    def conditions(self) -> list[Condition]:
        return [each for each in (self.when, self.unless, self.fahrenheit) if each]


class ProfileRows(msgspec.Struct, kw_only=True):
    """A row of `table` for each index under which the device has a reading."""

    table: str
    kind: str | None = None
    name: str = ""
    """The column that names each row. Without it the name is `prefix` and the index."""
    prefix: str = ""
    columns: dict[str, ProfileColumn]

    def __post_init__(self) -> None:
        self.table = match_name(self.table, TABLES, "table")
        self.name = self.name and _oid(self.name)
        if (self.table == "circuit") != (self.kind is not None):
            raise ValueError(f"the table `circuit`, and no other, needs a `kind`: {', '.join(CHOICES['kind'])}")
        self.kind = self.kind and match_name(self.kind, CHOICES["kind"], "kind")
        named = {reading_column(self.table, written): column for written, column in self.columns.items()}
        if len(named) < len(self.columns):
            raise ValueError("a column is given twice")
        self.columns = named
        for name, column in named.items():
            column.check(self.table, name)


class Profile(msgspec.Struct, kw_only=True):
    sys_object_ids: list[str] = []
    """It is tried first on devices whose sysObjectID starts with one of these."""
    base: str
    """Every other OID is relative to this one."""
    missing: list[float] = []
    """Numbers that mean "not measured" in every column."""
    rows: Annotated[list[ProfileRows], msgspec.Meta(min_length=1)]

    def __post_init__(self) -> None:
        self.base, self.sys_object_ids = _oid(self.base), [_oid(each) for each in self.sys_object_ids]
        if not _WHOLE_OID.fullmatch(self.base):
            raise ValueError("`base` must be a whole OID, such as 1.3.6.1.4.1.318")

    def match_length(self, sys_object_id: object) -> int:
        """The longer the match, the greater."""
        return max((len(each) for each in self.sys_object_ids if f"{sys_object_id}.".startswith(f"{each}.")), default=0)


def load(machine: Machine, folder: Path | None) -> dict[str, Profile]:
    """All profiles by name, the user's first. One of theirs replaces ours of the same name. It may block."""
    if folder is None:
        return _shipped()
    try:
        files = [folder / name for name in machine.entries(str(folder)) if re.fullmatch(r"(?i)[^.].*\.toml", name)]
        own = {file.stem.lower(): _parsed(machine.read(str(file)), str(file)) for file in files}
    except OSError as error:
        raise SourceError(f"cannot read the profiles in {folder}: {error.strerror}") from error
    except UserError as error:
        raise SourceError(str(error)) from error
    return own | {name: profile for name, profile in _shipped().items() if name not in own}


@functools.cache
def _shipped() -> dict[str, Profile]:
    files = sorted((resources.files(__package__) / "profiles").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): _parsed(file.read_text("utf-8"), file.name) for file in files}


@functools.lru_cache(maxsize=256)
def _parsed(text: str, place: str) -> Profile:
    return config.convert(config.parse(text.removeprefix("\ufeff"), place), Profile, place)


def _oid(written: str) -> str:
    if not _OID.fullmatch(oid := written.strip().removeprefix(".")):
        raise ValueError(f"`{written}` is not an OID: write numbers and dots, without names from a MIB")
    return ".".join(str(int(part)) for part in oid.split("."))
