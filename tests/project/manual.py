"""Reads the examples out of the manual."""

import copy
import re
import shlex
from itertools import groupby
from pathlib import Path

import click

from tests.project.command_reference import PROGRAMS

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
_BETWEEN = {"&&", "||", ";", "|", ">", "<", "&"}
_RUNS_IT = re.compile(r"(sudo( -u \S+)?|kubectl .* --)?")


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(script):
    """The words of each call of either program in some lines of shell."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, run in groupby(lexer, _BETWEEN.__contains__):
            words = list(run)
            for at, word in enumerate(words):
                if Path(word).name in PROGRAMS and _RUNS_IT.fullmatch(" ".join(words[:at])):
                    yield [Path(word).name, *words[at + 1 :]]


def parse(words):
    """The context in which click would run the words, except that the files which they name need not exist."""
    path, (name, *rest) = words[:1], words
    command = PROGRAMS[name]
    while isinstance(command, click.Group):
        path.append(name := rest.pop(0))
        command = command.get_command(click.Context(command), name)
        assert command, f"there is no `{' '.join(path)}`"
    parameters = list(map(copy.copy, command.params))
    for each in parameters:
        each.type = click.Path(readable=False) if isinstance(each.type, click.Path) else each.type
    return click.Command(name, params=parameters).make_context(" ".join(path), rest)
