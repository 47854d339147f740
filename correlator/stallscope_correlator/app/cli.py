"""The `stallscope` command. Each file in `commands/` is one of its commands, and is imported only when that is used."""

import importlib
import os

import click
from click.shell_completion import CompletionItem

from stallscope_collector.command_line import Program
from stallscope_correlator.app.thread_limit import thread_limit

TOPICS = {
    "Run it": {
        "demo": "Try it on a real job and a simulated cluster.",
        "up": "Run a correlator and this machine's agent.",
        "init": "Write a cluster's configuration and credentials.",
        "serve": "Run the correlator that agents send to.",
        "doctor": "Check an installation, and say what to fix.",
    },
    "Ask it": {
        "explain": "Show why a job was slow.",
        "incidents": "List incidents, show one, or respond to it.",
        "export-incident": "Save an incident, without names, for a bug report.",
        "report": "Answer a capacity planner's question.",
        "sql": "Query the results and all telemetry.",
    },
    "Load data": {
        "topology": "Load or show switches, racks and feeds.",
        "import-jobs": "Load past jobs from sacct or a spreadsheet.",
        "import-prometheus": "Load dcgm-exporter's history from Prometheus.",
        "replay": "Explain an agent's recordings.",
    },
    "Alerts and access": {
        "alerts": "Send a test alert, or try settings on the past.",
        "silence": "Stop the alerts of a job or a part for a while.",
        "maintenance": "Plan work during which nobody is paged.",
        "credentials": "Manage users, passwords, tokens and certificates.",
    },
    "Look after the data": {
        "backup": "Copy the data directory while it is in use.",
        "restore": "Fill a data directory from a backup.",
        "verify": "Find damaged or missing files.",
        "reanalyse": "Work out past results again from raw rows.",
    },
}
_SUMMARIES = {name: summary for topic in TOPICS.values() for name, summary in topic.items()}
_SERVERS = "serve", "up"


class _CommandFiles(Program):
    def load(self, listed: click.Command) -> click.Command:
        if listed.name in _SERVERS:
            os.environ.update(thread_limit())
        module = importlib.import_module(f"{__package__}.commands.{str(listed.name).replace('-', '_')}")
        command: click.Command = module.COMMAND
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        widest = max(map(len, _SUMMARIES))
        for topic, summaries in TOPICS.items():
            with formatter.section(topic):
                formatter.write_dl([(name.ljust(widest), summary) for name, summary in summaries.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [CompletionItem(name, help=text) for name, text in _SUMMARIES.items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)  # A group's own would import each.


@click.group(
    "stallscope",
    cls=_CommandFiles,
    commands=[click.Command(name, short_help=summary) for name, summary in _SUMMARIES.items()],
    epilog="`stallscope COMMAND --help` gives a command's options and an example.",
)
def main() -> None:
    """Books every lost GPU-second to its cause.

    Example: stallscope demo
    """
