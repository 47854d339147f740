import os

import click
import pytest
from click.testing import CliRunner

from stallscope_collector import config_search
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands.demo import demo_command
from tests.project.command_reference import PROGRAMS, contexts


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


@pytest.mark.parametrize("closed", ["file", "folder"])
def test_a_file_that_is_closed_to_this_account_is_not_passed_over_in_silence(files, monkeypatch, closed):
    """Root may read everything, so the kernel's answers are made up."""
    path, access = files["system"], os.access
    denied = {(path, os.R_OK)} | ({(path, os.F_OK), (path.parent, os.X_OK)} if closed == "folder" else set())
    monkeypatch.setattr(os, "access", lambda *asked: asked not in denied and access(*asked))
    files["user"].unlink()
    printed, complaint = used()
    assert (printed, str(path.parent) in complaint) == ("", True)


def test_every_command_but_init_and_demo_looks_for_the_file(files):
    silent = set()
    for context in (each for program in PROGRAMS.values() for each in contexts(program)):
        options = [each for each in context.command.params if each.name == "config" and each.callback]
        found = [each.callback(context, each, None) for each in options]
        if found != [files["user"]] and not isinstance(context.command, click.Group):
            silent.add(context.command_path)
    assert silent == {"stallscope init", "stallscope demo"}


def test_the_demo_never_takes_the_sites_ports_or_pagers(files):
    assert demo_command.make_context("demo", []).params["config"] is None
