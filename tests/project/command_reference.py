"""Writes docs/commands.md from the commands' own help: python -m tests.project.command_reference"""

import textwrap
from pathlib import Path

import click

from stallscope_collector.cli import main as agent
from stallscope_correlator.app.cli import TOPICS
from stallscope_correlator.app.cli import main as stallscope

PROGRAMS = {program.name: program for program in (stallscope, agent)}
PAGE = Path(__file__).parents[2] / "docs/commands.md"
INTRODUCTION = """# Commands

{index}

Every command takes `--help` and `--version`. It exits 0 on success, 1 on an error, which it names on standard error,
and 2 on wrong usage. Long work shows its progress there too, if that is a terminal. A `TIME` is typed as for
[reports](reports.md#the-range), and a `HOSTLIST` as in Slurm.

`python -m tests.project.command_reference` writes this page from the commands' help.

## Shell completion

Put these in `~/.bashrc`. For zsh write `zsh_source`; for fish write `fish_source`, and pipe the output into `source`.

```sh
eval "$(_STALLSCOPE_COMPLETE=bash_source stallscope)"
eval "$(_STALLSCOPE_AGENT_COMPLETE=bash_source stallscope-agent)"
```"""


def contexts(command, parent=None):
    """One for the command, and one for each below it."""
    yield (context := click.Context(command, parent, command.name))
    if isinstance(command, click.Group):
        for name in command.commands:
            yield from contexts(command.get_command(context, name), context)


def reference():
    topics = {topic: {name: f"stallscope-{name}" for name in names} for topic, names in TOPICS.items()}
    topics["On a node, `stallscope-agent`"] = {name: f"stallscope-agent-{name}" for name in agent.commands}
    index = [
        f"- {topic}: " + ", ".join(f"[`{name}`](#{anchor})" for name, anchor in anchors.items())
        for topic, anchors in topics.items()
    ]
    described = [context for program in PROGRAMS.values() for context in contexts(program) if context.parent]
    return "\n\n".join([INTRODUCTION.format(index="\n".join(index)), *map(_section, described)]) + "\n"


def _section(context):
    formatter = click.HelpFormatter(width=116)
    context.help_option_names = []
    context.command.format_help(context, formatter)
    usage, _, rest = formatter.getvalue().partition("\n\n")
    about, heading, options = rest.partition("\n\nOptions:" if "\n\nOptions:" in rest else "\n\nCommands:")
    heading_level = "###" if context.parent.parent else "##"
    text = f"{usage}\n\n{textwrap.dedent(about).strip()}{heading}{options}".rstrip()
    return f"{heading_level} {context.command_path}\n\n```text\n{text}\n```"


if __name__ == "__main__":
    PAGE.write_text(reference())
