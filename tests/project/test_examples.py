"""The manual's queries, configuration and commands work."""

import re
import shlex
import shutil
import time
import tomllib

import pytest
from click.testing import CliRunner

from stallscope_collector.config import load
from stallscope_collector.settings import AgentSettings
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.tables import TABLES
from stallscope_correlator.app.replay import EXAMPLE, replay
from stallscope_correlator.common.records.wiring import SharedPart, Wiring
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.query.catalogue import _makers
from tests.project.command_reference import PROGRAMS
from tests.project.manual import PAGES, ROOT, blocks, commands, parse
from tests.support.inventory import ManagementHost
from tests.support.planning import booked, job, minutes, node, stallscope, write

ONLY_PARSED = re.compile(
    r"incidents? \d{6}-|silence --|\$SLURM_JOB_ID|"  # They name what only a real site has.
    r"^stallscope(-agent| (serve|up|demo|doctor|import-prometheus|alerts test|sql .*--server|.*s3:)\b)"
    r"|^stallscope (alerts backtest|reanalyse|replay|report (all|losses))"
)
"""Those that are a server, need one or sample this machine; then those that need a given day's rows, or are slow."""
AN_HOUR_AGO = int(time.time()) - 3600
FILES = {
    "sacct*.txt": f"JobID|State|Start|Elapsed|NodeList|AllocTRES\n7|COMPLETED|{AN_HOUR_AGO}|10:00|n1|gres/gpu=8\n",
    "racks.csv": "nodes,rack\ngpu[01-04],R2\n",
    "topology.conf": "SwitchName=leaf01 Nodes=gpu[01-04]\n",
    "*.toml": "",
}
"""What the manual takes its reader to have."""


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The recording of job 4104, beside a few hours of a scheduler's node in a rack."""
    replay([EXAMPLE], folder := tmp_path_factory.mktemp("store"), startup_grace_s=600)
    failed = job("1", 1, 2, submit=0.5, state="failed", team="vision", gpu_model="H100")
    wiring = [
        Wiring(node="n1", kind=kind, part=part, start_time=0) for kind, part in (("rack", "R1"), ("leaf", "leaf07"))
    ]
    return write(
        folder,
        *(*failed, node("n1", 0, 2), node("n1", 2, 4, "down"), *wiring),
        SharedPart(kind="rack", part="R1", rated_w=30_000, start_time=0),
        ledger=booked(failed, 1, 2, "idle"),
        node_power=minutes(1, 2, target="bmc1", host="n1", power_w=9000, samples=6, covered_ms=60_000),
    )


@pytest.fixture(scope="module")
def views(store):
    with open_views(store) as connection:
        yield connection


def test_the_readme_shows_what_its_first_command_prints(store):
    [shown] = blocks("README.md", "text")
    printed = [line.rstrip() for line in stallscope("explain", "4104", "--data", store).stdout.splitlines()]
    assert [line for line in shown.splitlines() if line not in [*printed, "..."]] == []


@pytest.mark.parametrize("page", pages_with("sql"))
def test_every_query_runs_and_those_of_the_sql_page_give_rows(page, views):
    empty = [query for query in blocks(page, "sql") if not views.sql(query).fetchall() and "now()" not in query]
    assert not empty or page != "docs/sql.md"


def test_the_sql_page_names_every_public_view_and_every_column_of_the_results(views):
    page = (ROOT / "docs/sql.md").read_text()
    private_or_telemetry = re.compile(rf"_|\w+\.|({'|'.join(TABLES)})(_minutes|_hours|_over|_imported)?$")
    public = [name for name in _makers() if not private_or_telemetry.match(name)]
    assert [name for name in public if not re.search(rf"`{name}[`(]", page)] == []
    described = "stalls", "ledger", "timeline", "jobs", "grants", "job_gpus", "disagreements", "node_states"
    columns = {column for view in described for column in views.sql(f"FROM {view}").columns}
    assert [column for column in columns if f"`{column}`" not in page] == []


@pytest.mark.parametrize("page", pages_with("toml"))
def test_every_configuration_loads(page, tmp_path):
    for block in blocks(page, "toml"):
        if "target" in tomllib.loads(block):
            assert ManagementHost(block).health("targets") == ("ok", None)
            continue
        (path := tmp_path / "stallscope.toml").write_text(block)
        load(path, "correlator", CorrelatorSettings)
        SourceRunners(options=load(path, "agent", AgentSettings).sources)


@pytest.mark.parametrize("page", pages_with("sh"))
def test_every_command_is_understood_and_those_that_need_no_server_succeed(page, store, tmp_path, monkeypatch):
    """In the page's order, and with every path moved into a folder of the test's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STALLSCOPE_CREDENTIALS", "credentials")
    shutil.copytree(store, "data")
    for call in commands("\n".join(blocks(page, "sh"))):
        words = [re.sub(r"^(--[\w-]+=)?(~/|/)", r"\1./", word) for word in call if word != "--example"]
        context = parse(words)
        if ONLY_PARSED.search(shlex.join(call)):
            continue
        _provide(tmp_path, words)
        if "data" in context.params:
            words += ["--data", "restored" if words[1] == "restore" else "data"]
        done = CliRunner().invoke(PROGRAMS[words[0]], words[1:], input="a password\n", catch_exceptions=False)
        assert done.exit_code == 0, f"{shlex.join(call)}\n{done.output}"


def _provide(folder, words):
    for path in (folder / word for word in words if re.fullmatch(r"[\w./-]+", word)):
        for pattern, content in FILES.items():
            if path.match(pattern) and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(content)
