"""The dashboards' JSON against the published types of the oldest and the newest supported Grafana."""

import json
from copy import deepcopy
from functools import cache

import pytest

from tests.dashboards.display import PACKAGES, need_packages
from tests.dashboards.grafana import DASHBOARDS, EVERY, panels
from tests.support.commands import output

# Tables have two names for each of these options. Both are set, and each release must know its own.
OWN_OPTIONS = {
    "oldest": {"custom.cellOptions.wrapText", "custom.hidden"},
    "newest": {"custom.wrapText", "custom.hideFrom.viz"},
}


@cache
def types_of(release):
    need_packages()
    source = "--path", PACKAGES / f"{release}.ts", "--tsconfig", PACKAGES / f"{release}.tsconfig.json"
    flags = "--type", "Types", "--no-type-check", "--no-top-ref", "--expose", "none"
    return json.loads(output(PACKAGES / "node_modules/.bin/ts-json-schema-generator", *source, *flags))["properties"]


def complaints(release, dashboards):
    from jsonschema import Draft7Validator  # It takes seconds, which every test process would pay.

    distinct = {
        (id(schema), json.dumps(value)): (schema, value)
        for each in dashboards
        for schema, value in checks(release, deepcopy(each))
    }
    return [
        error.message[:200]
        for schema, value in distinct.values()
        for error in Draft7Validator(schema).iter_errors(value)
    ]


def checks(release, dashboard):
    """Each part of a dashboard, with the schema that it must pass."""
    types, foreign = types_of(release), set().union(*OWN_OPTIONS.values()) - OWN_OPTIONS[release]
    for annotation in dashboard.get("annotations", {}).get("list", []):
        del annotation["target"]  # The schema knows only the target of Grafana's own annotations.
    for panel in panels(dashboard):
        custom = panel["fieldConfig"]["defaults"].get("custom", {})
        if panel["type"] == "table":
            del (custom if "custom.wrapText" in foreign else custom["cellOptions"])["wrapText"]
        own = {"options": panel.get("options"), "custom": custom}
        yield types[panel["type"]], {key: value for key, value in own.items() if value}
        for override in panel["fieldConfig"]["overrides"]:
            known = (each for each in override["properties"] if each["id"] not in foreign)
            yield from ((option_type(types, panel, each["id"]), each["value"]) for each in known)
    yield types["dashboard"], dashboard


def option_type(types, panel, name):
    any_panel = types["dashboard"]["properties"]["panels"]["items"]["anyOf"][0]
    schema = any_panel["properties"]["fieldConfig"]["properties"]["defaults"]
    schema = types[panel["type"]] if name.startswith("custom.") else schema
    for key in name.split("."):
        schema = schema["properties"][key]
    return schema


@pytest.mark.parametrize("release", OWN_OPTIONS)
def test_grafanas_schema_accepts_each_dashboard_and_would_notice_a_mistake(release):
    assert complaints(release, EVERY) == []
    for right, wrong in ('"graphTooltip"', '"graphToolTip"'), ('"stepAfter"', '"step"'), ('"color-text"', '"colour"'):
        assert complaints(release, [json.loads(json.dumps(DASHBOARDS["incident"]).replace(right, wrong))])
