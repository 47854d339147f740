"""The docs say what the code does."""

import re

import msgspec
import pytest

from stallscope_collector import plugins
from stallscope_collector.config import load
from stallscope_collector.settings import AgentSettings
from stallscope_correlator.common.settings import CorrelatorSettings
from tests.project import command_reference, key_reference, table_reference
from tests.project.manual import PAGES, ROOT, blocks


@pytest.mark.parametrize("writer", [table_reference, command_reference, key_reference], ids=lambda each: each.PAGE.name)
def test_a_reference_is_current(writer):
    assert writer.PAGE.read_text() == writer.reference(), f"run python -m {writer.__name__}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page}" not in readme] == []


def test_ci_runs_the_readmes_test_command():
    [command] = [block for block in blocks("README.md", "sh") if "pytest" in block]
    script = (ROOT / ".ci/run").read_text()
    assert [step for step in map(str.strip, command.split("&&")) if step not in script] == []


@pytest.mark.parametrize(("section", "settings"), [("agent", AgentSettings), ("correlator", CorrelatorSettings)])
def test_the_example_configuration_shows_every_key_with_its_default(section, settings, tmp_path):
    uncommented = re.sub(r"(?m)^# (\w+ = )", r"\1", (ROOT / "deploy/stallscope.toml").read_text())
    (path := tmp_path / "stallscope.toml").write_text(uncommented)
    shown, defaults = map(msgspec.structs.asdict, (load(path, section, settings), settings()))
    machine_dependent = {"node", "spool", "data"}
    assert {key for key in defaults if shown[key] != defaults[key]} <= machine_dependent
    assert [key for key in defaults if f"\n{key} = " not in uncommented] == []
    meanings = key_reference.PAGE.read_text().partition(key_reference.HEADING)[0]
    assert [key for key in defaults if f"\n| `{key}` |" not in meanings] == []


@pytest.mark.parametrize("table", msgspec.inspect.type_info(CorrelatorSettings).fields[5:], ids=lambda each: each.name)
def test_each_table_of_settings_is_described_on_its_page_with_the_right_numbers(table):
    meanings = key_reference.PAGE.read_text().partition("## The correlator")[2]
    [name] = re.findall(rf"(?m)^\| `{table.name}` .*\]\(([^#)]*)", meanings)
    page, shape = (ROOT / "docs" / name).read_text(), getattr(table.type, "item_type", table.type)
    fields = [field for _, some in key_reference.tables(table.name, shape) for field in some]
    assert fields
    assert [field.name for field in fields if f"`{field.name}`" not in page] == []
    stated = {key: float(number) for key, number in re.findall(r"(?m)^\| `(\w+)` \| ([\d.]+) \|", page)}
    numbers = {field.name: field.default for field in fields if type(field.default) in (int, float)}
    assert {key: stated[key] for key in stated.keys() & numbers.keys() if stated[key] != numbers[key]} == {}


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        return {
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall("(?m)^#+ (.*)", page.read_text())
        }

    broken = [
        (page.name, path, anchor)
        for page in map(ROOT.joinpath, PAGES)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
        if not (target := page.parent / (path or page.name)).exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_source_and_protocol_is_described_with_its_options():
    sources, facility = ((ROOT / "docs" / page).read_text() for page in ("sources.md", "facility.md"))
    for source in plugins.collect("stallscope_collector.sources", "SOURCE"):
        assert [name for name in (source.name, *source.Options.__struct_fields__) if f"`{name}`" not in sources] == []
    for poller in plugins.collect("stallscope_collector.sources.facility", "PROTOCOL"):
        assert f"`{poller.protocol}`" in sources
        assert [key for key in poller.Keys.__struct_fields__ if f"`{key}`" not in facility] == []
