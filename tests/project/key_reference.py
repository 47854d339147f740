"""Writes the end of docs/configuration.md from the settings' declarations: python -m tests.project.key_reference"""

import json
from pathlib import Path

import msgspec
from msgspec import inspect as shapes

from stallscope_collector import plugins
from stallscope_collector.settings import AgentSettings
from stallscope_correlator.common.settings import CorrelatorSettings

PAGE = Path(__file__).parents[2] / "docs/configuration.md"
HEADING = """## Every key

`python -m tests.project.key_reference` writes the rest of this page from the code.
"""
BY_MACHINE = {
    "node": "The host name",
    "spool": "`~/.local/state/stallscope/spool`",
    "data": "`~/.local/share/stallscope`",
}
NOUNS = {
    shapes.StrType: "text",
    shapes.BoolType: "true or false",
    shapes.IntType: "whole number",
    shapes.FloatType: "number",
    shapes.CustomType: "path",
    shapes.AnyType: "table",
}
BOUNDS = {"gt": "over", "ge": "from", "le": "up to"}


def tables(name, shape, brackets="[{}]"):
    """The heading and keys of a table, and of each table inside it."""
    inner = {field.name: found for field in shape.fields if (found := _table(field.type))}
    yield brackets.format(name), [field for field in shape.fields if field.name not in inner]
    for key, found in inner.items():
        yield from tables(f"{name}.{key}", *found)


def _table(shape):
    if isinstance(shape, shapes.StructType):
        return shape, "[{}]"
    if isinstance(getattr(shape, "item_type", None), shapes.StructType):
        return shape.item_type, "[[{}]]"
    return None


def reference():
    sections = [
        *tables("agent", shapes.type_info(AgentSettings)),
        *tables("correlator", shapes.type_info(CorrelatorSettings)),
    ]
    rows = {heading: [_row(field.name, field) for field in fields] for heading, fields in sections}
    rows["[agent.sources]"] = ["| `NAME.enabled` | true or false | `true` |"] + [
        _row(f"{source.name}.{field.name}", field)
        for source in sorted(plugins.collect("stallscope_collector.sources", "SOURCE"), key=lambda each: each.name)
        for field in shapes.type_info(source.Options).fields
        if field.name != "enabled"
    ]
    lines = [PAGE.read_text().partition("## Every key")[0] + HEADING]
    for heading in sorted(rows, key=lambda heading: heading.strip("[]")):
        lines += [f"### `{heading}`\n", "| Key | Type | Default |", "|---|---|---|", *rows[heading], ""]
    return "\n".join(lines)


def _row(key, field):
    return f"| `{key}` | {_type(field.type)} | {BY_MACHINE.get(key) or _default(field)} |"


def _type(shape):
    match shape:
        case shapes.UnionType(types=types):
            return " or ".join(_type(each) for each in types if not isinstance(each, shapes.NoneType))
        case shapes.LiteralType(values=values):
            return "one of " + ", ".join(f"`{value}`" for value in values)
        case shapes.CollectionType(item_type=item):
            return f"list, each {_type(item)}"
        case shapes.DictType(value_type=value):
            return f"table, each {_type(value)}"
        case shapes.StructType(fields=fields):
            return "table of " + " and ".join(f"`{field.name}`" for field in fields)
    limits = {words: getattr(shape, bound, None) for bound, words in BOUNDS.items()}
    return NOUNS[type(shape)] + "".join(f" {words} {at:,.15g}" for words, at in limits.items() if at is not None)


def _default(field):
    if field.required:
        return "Required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    if value in (None, "", (), [], {}):
        return "None"
    return f"`{value if isinstance(value, float) else json.dumps(value)}`"


if __name__ == "__main__":
    PAGE.write_text(reference())
