"""Installed outside the checkout, as users install it."""

import os
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.support.commands import need, output

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def install(folder, *what):
    output(UV, "venv", "--allow-existing", "--python", sys.executable, folder / "venv")
    options = "--constraint", ROOT / "requirements.txt", "--reinstall-package", "stallscope"
    output(UV, "pip", "install", "--python", folder / "venv", *options, *what)
    return folder / "venv/bin"


def stallscope(commands, *words):
    keeping_bytecode = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    return output(commands / "stallscope", *words, cwd=commands, env=keeping_bytecode)


def assert_it_runs_the_demo(commands):
    printed = stallscope(commands, "demo", "--seconds", 0, "--listen", "127.0.0.1:0")
    assert "waiting for the network" in printed.partition("SIMULATED")[0]
    assert "/incidents/" in printed


def package_files():
    return {
        str(path.relative_to(package.parent))
        for package in (ROOT / "collector/stallscope_collector", ROOT / "correlator/stallscope_correlator")
        for path in package.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Each install replaces the one before, so that the libraries are unpacked and compiled only once."""
    return tmp_path_factory.mktemp("home")


@pytest.mark.slow
def test_from_a_wheel_built_from_the_source_archive(home, tmp_path):
    output(UV, "build", "--out-dir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    assert package_files() - set(zipfile.ZipFile(wheel).namelist()) == set()
    commands = install(home, wheel)
    assert "storage" in stallscope(commands, "explain", "7", "--data", ROOT / "tests/formats/v3/data")
    assert_it_runs_the_demo(commands)
    assert {path.name for path in (home / "venv/share/stallscope").iterdir()} == {"alerts", "dashboards", "deploy"}


@pytest.mark.slow
def test_from_a_git_url(home):
    need("git")
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    assert_it_runs_the_demo(install(home, f"git+{ROOT.as_uri()}"))


@pytest.mark.slow
def test_the_agent_alone(tmp_path):
    commands = install(tmp_path, ROOT / "collector")
    output(commands / "stallscope-agent", "record", "here.jsonl", "--seconds", "1", cwd=tmp_path)
    assert "/proc/stat" in (tmp_path / "here.jsonl").read_text()
    installed = {
        line.partition("==")[0] for line in output(UV, "pip", "freeze", "--python", commands / "python").split()
    }
    assert "aiohttp" in installed
    assert not installed & {"duckdb", "polars", "numpy", "pyarrow", "stallscope"}


def test_the_whole_package_needs_what_the_agent_needs():
    whole, agent = (tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (ROOT, ROOT / "collector"))
    assert set(agent["project"]["dependencies"]) < set(whole["project"]["dependencies"])
