"""What every command of both programs has."""

import os
import re
import sys
from pkgutil import iter_modules

import pytest
from click.testing import CliRunner

from stallscope_collector import __version__
from stallscope_correlator.app import commands as files
from tests.project.command_reference import PROGRAMS, contexts
from tests.project.manual import blocks, commands, parse
from tests.support.commands import STALLSCOPE, need, output
from tests.support.planning import job, write

EVERY = {context.command_path: context.command for program in PROGRAMS.values() for context in contexts(program)}


def invoke(words, **options):
    return CliRunner().invoke(PROGRAMS[words[0]], words[1:], catch_exceptions=False, **options)


def completions(words, begun):
    variable = f"_{words[0].upper().replace('-', '_')}_COMPLETE"
    typed = {variable: "bash_complete", "COMP_WORDS": " ".join([*words, begun]), "COMP_CWORD": str(len(words))}
    return [line.partition(",")[2] for line in invoke(words[:1], env=typed).stdout.split()]


@pytest.mark.parametrize("path", EVERY)
def test_it_has_an_example_to_paste_a_version_completion_and_a_status_for_wrong_usage(path):
    words = path.split()
    shown = invoke([*words, "--help"], terminal_width=78).stdout
    [examples] = re.findall(r"(?s)Examples?:(.*?)\n\n", shown)
    assert len(calls := list(commands(examples))) == len(examples.strip().splitlines())
    assert all(parse(call).info_name.startswith(path) for call in calls)

    assert invoke([*words, "--version"]).stdout == f"{words[0]}, version {__version__}\n"

    assert completions(words, "--he") == ["--help"]
    assert len(words) == 1 or words[-1] in completions(words[:-1], words[-1][:2])

    refused = invoke([*words, "--no-such-flag"])
    assert (refused.exit_code, refused.stdout) == (2, "")


def test_a_file_that_cannot_be_written_is_named_in_one_line(tmp_path):
    rows, data = tmp_path / "nowhere/rows.csv", write(tmp_path / "data", *job("1", 0, 1))
    refused = invoke(["stallscope", "sql", "SELECT 1", "--output", str(rows), "--data", str(data)])
    assert (refused.exit_code, refused.stderr) == (1, f"Error: {rows}: No such file or directory\n")


@pytest.mark.parametrize(("words", "status"), [(["explain", ""], 2), (["import-prometheus"], 1)])
def test_an_argument_that_is_empty_or_missing_is_refused_and_makes_no_directory(words, status, tmp_path):
    assert invoke(["stallscope", *words, "--data", str(tmp_path / "data")]).exit_code == status
    assert not (tmp_path / "data").exists()


def test_the_help_lists_every_file_and_imports_none():
    listing = "from stallscope_correlator.app.cli import main; main(['-h'], standalone_mode=False)"
    shown, _, modules = output(
        sys.executable, "-c", f"import sys; {listing}; print('IMPORTED', *sys.modules)"
    ).partition("IMPORTED")
    names = [module.name.replace("_", "-") for module in iter_modules(files.__path__) if module.name[0] != "_"]
    assert sorted(re.findall(r"(?m)^  ([a-z][a-z-]+)  ", shown)) == sorted(names)
    assert not {files.__name__, "aiohttp", "duckdb", "polars", "rich"} & set(modules.split())


def test_bash_completes_with_the_manuals_line():
    need("bash")
    [line] = [line for line in blocks("docs/commands.md", "sh")[0].splitlines() if "agent" not in line]
    asking = 'COMP_WORDS=(stallscope imp) COMP_CWORD=1; _stallscope_completion stallscope; echo "${COMPREPLY[@]}"'
    path = {"PATH": f"{STALLSCOPE.parent}:{os.environ['PATH']}"}
    assert output("bash", "-c", f"{line}; {asking}", env=os.environ | path) == "import-jobs import-prometheus\n"


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_its_progress_only_on_a_terminal(is_terminal, tmp_path):
    words = ["stallscope", "backup", str(tmp_path / "copy"), "--data", str(write(tmp_path / "data", *job("1", 0, 1)))]
    done = invoke(words, env={"TTY_COMPATIBLE": str(int(is_terminal)), "TERM": "xterm"})
    assert ("Copying" in done.stderr, "100%" in done.stderr) == (is_terminal, is_terminal)
    assert re.fullmatch(r"\S+ holds \d+ files, .*\n", done.stdout)
