import json
import re
import stat

import psycopg
import pytest
import yaml
from click.testing import CliRunner

from stallscope_collector.config import load
from stallscope_collector.settings import AgentSettings
from stallscope_correlator.app.cli import main
from stallscope_correlator.common.settings import CorrelatorSettings
from tests.support.commands import AGENT, STALLSCOPE, eventually, free_port, running


def stallscope(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def init(folder, *options):
    return stallscope("init", folder, "--server", "localhost", "--nodes", "n[1-2]", *options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_what_was_typed_is_read_back_and_so_is_what_is_commented_out(tmp_path):
    folder, cluster = tmp_path / 'a "b" \\ \N{GRINNING FACE}', 'north"\n[agent]'
    assert init(folder, "--slurm", cluster, "--alertmanager", "http://am:9093", "--data", folder / "d").exit_code == 0
    config = folder / "stallscope.toml"
    settings = load(config, "correlator", CorrelatorSettings)
    assert (settings.data, settings.slurm[0].cluster) == (folder / "d", cluster)
    assert settings.alerts.destinations[0].url == "http://am:9093"

    init(plain := tmp_path / "plain")
    config.write_text(re.sub(r"(?m)^# (\w+ = |\[\[)", r"\1", (plain / config.name).read_text()))
    assert load(config, "correlator", CorrelatorSettings).slurm[0].cluster == "north"
    assert load(config, "agent", AgentSettings).node == "gpu01"


@pytest.mark.parametrize(("also", "host"), [("::1", "127.0.0.1"), ("head01", "0.0.0.0")])
def test_it_listens_off_loopback_only_for_a_name_that_needs_it(tmp_path, also, host):
    init(tmp_path, "--server", also)
    settings = load(tmp_path / "stallscope.toml", "correlator", CorrelatorSettings)
    assert (settings.listen, settings.sql.listen) == (f"{host}:9750", f"{host}:9752")


def test_secrets_are_private_and_not_printed(tmp_path):
    printed = init(tmp_path).output
    secrets = [b"PRIVATE KEY", *(path.read_bytes().strip() for path in tmp_path.glob("credentials/tokens/*"))]
    holders = [path for path, content in contents(tmp_path).items() if any(each in content for each in secrets)]
    assert len(holders) == 9
    assert [path for path in holders if path.stat().st_mode & stat.S_IRWXO] == []
    assert [each for each in secrets if each.decode() in printed] == []


def test_it_never_overwrites(tmp_path):
    init(tmp_path)
    (tmp_path / "stallscope.toml").unlink()
    before, again = contents(tmp_path), init(tmp_path)
    assert (again.exit_code, contents(tmp_path)) == (1, before)
    assert "already holds credentials, ca.pem, grafana" in again.output


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--server", "https://head:9750"], "without a scheme or port"),
        (["--nodes", "gpu[1-"], "unmatched"),
        (["--nodes", "../up"], "name"),
        (["--nodes", "grafana"], "grafana has the role reader"),
        (["--alertmanager", "am:9093"], "must be like"),
        (["--slurm", ""], "cluster"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(tmp_path, options, said):
    done = init(tmp_path, *options)
    assert (done.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert said in done.output


@pytest.mark.slow
def test_a_site_runs_on_what_it_wrote_and_doctor_finds_no_problem(tmp_path):
    init(site := tmp_path / "site", "--data", tmp_path / "data")
    config, port, sql_port = site / "stallscope.toml", free_port(), free_port()
    moved = config.read_text().replace(":9750", f":{port}")
    quiet = "[agent.sources]\nnvme.enabled = false\nspace.enabled = false\n"
    config.write_text(moved.replace(":9752", f":{sql_port}") + quiet)
    (site / "token").write_bytes((site / "credentials/tokens/n1").read_bytes())
    agent = "run", "--config", config, "--node", "n1", "--spool", tmp_path / "spool", "--listen", "127.0.0.1:0"
    [source] = yaml.safe_load((site / "grafana/datasources/stallscope.yaml").read_text())["datasources"]
    (authority := tmp_path / "grafana.pem").write_text(source["secureJsonData"]["tlsCACert"])
    grafana = {"user": source["user"], "password": source["secureJsonData"]["password"], "sslrootcert": authority}

    def sound():
        done = stallscope("doctor", "--config", config, "--format", "json")
        unchecked = {each["check"] for each in json.loads(done.stdout)["findings"] if each["status"] == "unchecked"}
        return done.exit_code == 0 and unchecked == {"signals", "topology"}  # These need GPUs.

    with running(STALLSCOPE, "serve", "--config", config), running(AGENT, *agent):
        eventually(lambda: list(tmp_path.glob("data/states/*")))
        eventually(sound)
        host, sslmode = source["url"].removesuffix(":9752"), source["jsonData"]["sslmode"]
        with psycopg.connect(host=host, port=sql_port, sslmode=sslmode, autocommit=True, **grafana) as connection:
            assert connection.execute("SELECT node FROM nodes").fetchall() == [("n1",)]
