import click
import pytest
from click.testing import CliRunner

from stallscope_collector import config_search
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands.demo import demo_command


@click.command()
@config_option
def show(config):
    click.echo(config and config.read_text())


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.delenv("STALLSCOPE_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setattr(config_search, "SYSTEM_FOLDER", tmp_path / "system/stallscope")
    paths = {name: tmp_path / name / "stallscope/stallscope.toml" for name in ("flag", "variable", "user", "system")}
    for name, path in paths.items():
        path.parent.mkdir(parents=True)
        path.write_text(name)
    return paths


def used(*words, **environment):
    done = CliRunner().invoke(show, words, env=environment)
    return done.stdout.strip(), done.stderr.strip()


def test_the_flag_wins_then_the_variable_then_the_users_file_then_the_systems(files):
    variable = {"STALLSCOPE_CONFIG": str(files["variable"])}
    assert used("--config", files["flag"], **variable) == ("flag", "")
    assert used(**variable) == ("variable", f"Using the configuration in {files['variable']}")
    assert used(STALLSCOPE_CONFIG="") == ("", "")
    for name in "user", "system":
        assert used() == (name, f"Using the configuration in {files[name]}")
        files[name].unlink()
    assert used() == ("", "")


def test_a_variable_that_names_no_file_is_an_error_and_no_other_file_is_used(files):
    printed, complaint = used(STALLSCOPE_CONFIG="/no/such.toml")
    assert (printed, "STALLSCOPE_CONFIG names /no/such.toml" in complaint) == ("", True)


def test_the_demo_never_takes_the_sites_ports_or_pagers(files):
    assert demo_command.make_context("demo", []).params["config"] is None
