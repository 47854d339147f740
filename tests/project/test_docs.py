"""The docs say what the code does."""

import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from stallscope_collector import plugins
from stallscope_collector.config import load
from stallscope_collector.probes import Probes
from stallscope_collector.settings import AgentSettings
from stallscope_correlator.cli import main
from stallscope_correlator.query import open_views
from stallscope_correlator.replay import EXAMPLE, replay
from stallscope_correlator.settings import CorrelatorSettings
from tests.project.table_reference import PAGE, reference
from tests.support.commands import STALLSCOPE, output
from tests.support.inventory import ManagementHost

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_table_reference_is_current():
    assert PAGE.read_text() == reference()


def test_the_readme_shows_what_its_first_command_prints():
    [shown] = blocks("README.md", "text")
    printed = [line.rstrip() for line in output(STALLSCOPE, "explain", "4104", "--example").splitlines()]
    assert [line for line in shown.splitlines() if line not in [*printed, "..."]] == []


def test_ci_runs_the_readmes_test_command():
    [command] = [block for block in blocks("README.md", "sh") if "pytest" in block]
    script = (ROOT / ".ci/run").read_text()
    assert [step for step in map(str.strip, command.split("&&")) if step not in script] == []


def test_the_sql_page_lists_every_result_column_and_its_queries_give_rows(tmp_path):
    replay([EXAMPLE], tmp_path, startup_grace_s=600)
    page, queries = (ROOT / "docs/sql.md").read_text(), blocks("docs/sql.md", "sql")
    with open_views(tmp_path) as views:
        described = "stalls", "ledger", "timeline", "jobs", "grants", "job_gpus", "disagreements", "node_states"
        columns = {column for view in described for column in views.sql(f"FROM {view}").columns}
        assert [column for column in columns if f"`{column}`" not in page] == []
        assert queries
        assert [query for query in queries if not views.sql(query).fetchall()] == []


@pytest.mark.parametrize(("section", "settings"), [("agent", AgentSettings), ("correlator", CorrelatorSettings)])
def test_the_example_configuration_shows_every_key_with_its_default(section, settings, tmp_path):
    uncommented = re.sub(r"(?m)^# (\w+ = )", r"\1", (ROOT / "deploy/stallscope.toml").read_text())
    (path := tmp_path / "stallscope.toml").write_text(uncommented)
    shown, defaults = map(msgspec.structs.asdict, (load(path, section, settings), settings()))
    machine_dependent = {"node", "spool", "data"}
    assert {key for key in defaults if shown[key] != defaults[key]} <= machine_dependent
    assert [key for key in defaults if f"\n{key} = " not in uncommented] == []
    assert [key for key in defaults if f"`{key}`" not in (ROOT / "docs/configuration.md").read_text()] == []


@pytest.mark.parametrize("table", [field.name for field in msgspec.structs.fields(CorrelatorSettings)[5:]])
def test_each_table_of_settings_is_described_on_the_page_that_is_named_for_it(table):
    def keys(shape):
        nested = [getattr(shape, name, None) for name in ("item_type", "value_type")] + [*getattr(shape, "types", ())]
        for field in getattr(shape, "fields", ()):
            yield field.name
            nested.append(field.type)
        yield from (key for each in filter(None, nested) for key in keys(each))

    [page] = re.findall(rf"(?m)^\| `{table}` .*\]\((.*)\)", (ROOT / "docs/configuration.md").read_text())
    [shape] = [field.type for field in msgspec.inspect.type_info(CorrelatorSettings).fields if field.name == table]
    assert list(keys(shape))
    assert [key for key in keys(shape) if f"`{key}`" not in (ROOT / "docs" / page).read_text()] == []


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        return {
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall("(?m)^#+ (.*)", page.read_text())
        }

    broken = [
        (page.name, path, anchor)
        for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
        if not (target := page.parent / (path or page.name)).exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_command_is_listed():
    running = (ROOT / "docs/running.md").read_text()
    assert [name for name in main.list_commands(None) if f"`stallscope {name}" not in running] == []


def test_every_source_and_protocol_is_described_with_its_options():
    sources, facility = ((ROOT / "docs" / page).read_text() for page in ("sources.md", "facility.md"))
    for source in plugins.collect("stallscope_collector.sources", "SOURCE"):
        assert [name for name in (source.name, *source.Options.__struct_fields__) if f"`{name}`" not in sources] == []
    for poller in plugins.collect("stallscope_collector.sources.facility", "PROTOCOL"):
        assert f"`{poller.protocol}`" in sources
        assert [key for key in poller.Keys.__struct_fields__ if f"`{key}`" not in facility] == []


def test_the_examples_for_sources_are_accepted():
    [options] = blocks("docs/sources.md", "toml")
    assert "progress" in [probe.source.name for probe in Probes(options=tomllib.loads(options)["agent"]["sources"])]

    inventory = "".join(block for block in blocks("docs/facility.md", "toml") if "[[target]]" in block)
    node = ManagementHost(inventory)
    assert node.health("targets") == ("ok", None)
