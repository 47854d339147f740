"""Reads one section of the TOML file that the agent and the correlator share."""

import difflib
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from stallscope_collector.errors import UserError

SECTIONS = ("agent", "correlator")
IN_EVERY_SECTION = ("listen", "insecure", "security")
LARGEST_FILE = 2**20
MOST_KEY_PARTS = 32
"""The time and memory that tomllib needs grow with the square of the parts of a dotted key."""
_TOO_DEEP = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MOST_KEY_PARTS}}}""")

Settings = TypeVar("Settings", bound=msgspec.Struct)


def load(path: Path | None, section: str, settings: type[Settings], **flags: object) -> Settings:
    """Return the section's settings. A command-line flag that is not None wins over the file."""
    values = _read_section(path, section, settings.__struct_fields__) if path else {}
    convert(values, settings, f"{path}: [{section}]")
    given = {key: value for key, value in flags.items() if value is not None}
    return convert(values | given, settings, "command line")


def convert(values: object, settings: type[Settings], place: str) -> Settings:
    """Check a table, and those nested in it, against its struct. An unknown key suggests the right one."""
    try:
        return msgspec.convert(
            _matched(values, msgspec.inspect.type_info(settings), place), settings, strict=False, dec_hook=_path
        )
    except msgspec.ValidationError as error:
        raise UserError(f"{place}: {str(error).replace('$.', '')}") from None


def _matched(value: object, shape: msgspec.inspect.Type, place: str) -> object:
    match shape, value:
        case msgspec.inspect.StructType(fields=fields), dict():
            shapes = {each.encode_name: each.type for each in fields}
            named = match_names(value, shapes, f"{place}: ", "key")
            return {name: _matched(each, shapes[name], f"{place}: {name}") for name, each in named.items()}
        case msgspec.inspect.CollectionType(item_type=item), list():
            return [_matched(each, item, f"{place} {number}") for number, each in enumerate(value, start=1)]
        case _:
            return value


def _path(_: type, value: object) -> Path:
    if not isinstance(value, str | Path) or not value:
        raise ValueError("Expected a path")
    try:
        return Path(value).expanduser()
    except RuntimeError:
        raise ValueError("The user after `~` has no home folder") from None


def read_text(path: Path) -> str:
    if path.stat().st_size > LARGEST_FILE:
        raise UserError(f"{path}: a configuration file may hold at most {LARGEST_FILE} bytes")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not valid TOML in UTF-8: {error}") from None


def parse(text: str, place: str) -> dict[str, Any]:
    if found := _TOO_DEEP.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise UserError(f"{place}, line {line}: a name may have at most {MOST_KEY_PARTS} parts between dots")
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{place}: not valid TOML in UTF-8: {error}") from None


def _read_section(path: Path, section: str, keys: Collection[str]) -> dict[str, Any]:
    document = parse(read_text(path), str(path))
    for key, value in document.items():
        if not isinstance(value, dict):
            raise UserError(f"{path}: `{key}` must stand under one of the headings [{'], ['.join(SECTIONS)}]")
    sections = match_names(document, SECTIONS, f"{path}: ", "section")
    for other in sections.keys() - {section}:
        for written in sections[other]:
            if _name(written) in keys and _name(written) not in IN_EVERY_SECTION:
                raise UserError(f"{path}: [{other}]: `{written}` belongs under [{section}]")
    return match_names(sections.get(section, {}), keys, f"{path}: [{section}]: ", "key")


def _name(written: str) -> str:
    """Names match whatever their letter case, and with hyphens as in the flags."""
    return written.lower().replace("-", "_")


def match_names(given: Mapping[str, Any], names: Collection[str], place: str, kind: str) -> dict[str, Any]:
    matched: dict[str, Any] = {}
    for written, value in given.items():
        name = _name(written)
        if name not in names:
            close = difflib.get_close_matches(name, names, n=1, cutoff=0.5)
            advice = f"Did you mean `{close[0]}`?" if close else f"Known: {', '.join(names)}."
            raise UserError(f"{place}unknown {kind} `{written}`. {advice}")
        if name in matched:
            raise UserError(f"{place}{kind} `{name}` is given twice")
        matched[name] = value
    return matched
