"""The `stallscope-agent` command."""

import asyncio
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from stallscope_collector import agent, check, health_check
from stallscope_collector.clock import SharedClock
from stallscope_collector.command_line import Program
from stallscope_collector.config import load
from stallscope_collector.delivery_check import try_delivery
from stallscope_collector.errors import UserError
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.record import record
from stallscope_collector.service import config_option, insecure_option, run_until_stopped
from stallscope_collector.settings import AgentSettings
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.thread_pool import share_one_heap

log = logging.getLogger(__name__)
node_option = click.option("--node", help="This node's name.  [default: its host name]")


def delivery_options(command: Callable[..., None]) -> Callable[..., None]:
    file = click.Path(dir_okay=False, path_type=Path)
    options = (
        click.option("--correlator", metavar="URL", help="Where to send.  [default: http://127.0.0.1:9750]"),
        node_option,
        click.option("--token-file", type=file, help="This node's token."),
        click.option("--ca-file", type=file, help="The authority that signed the correlator's certificate."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def _settings(config: Path | None, token_file: Path | None, ca_file: Path | None, **flags: object) -> AgentSettings:
    settings = load(config, "agent", AgentSettings, **flags)
    in_file = settings.security
    security = replace(in_file, token_file=token_file or in_file.token_file, ca_file=ca_file or in_file.ca_file)
    return replace(settings, security=security)


@click.group("stallscope-agent", cls=Program)
def main() -> None:
    """Samples this node's GPUs, jobs, network and storage every second. It only ever reads.

    Example: stallscope-agent check
    """


@main.command("run")
@config_option
@delivery_options
@click.option("--spool", metavar="DIR", help="Where batches wait.  [default: ~/.local/state/stallscope/spool]")
@click.option("--listen", metavar="HOST:PORT", help="Where to serve /metrics.  [default: 127.0.0.1:9751]")
@insecure_option
def run_command(**options: Any) -> None:
    """Sample this node and send it to a correlator.

    \b
    Example: stallscope-agent run --correlator https://head01:9750 --token-file token --ca-file ca.pem
    """
    share_one_heap()
    run_until_stopped(agent.run(_settings(**options), LiveMachine(), SharedClock()))


@main.command("record", short_help="Record this node to a file.")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--seconds", type=click.IntRange(min=1), help="How long to record.  [default: until Ctrl-C]")
@config_option
@node_option
def record_command(file: Path, seconds: int | None, config: Path | None, node: str | None) -> None:
    """Record this node for `stallscope replay`, or for a bug report. It never overwrites a recording.

    \b
    Example: stallscope-agent record gpu01.jsonl.gz --seconds 300
    """
    settings = load(config, "agent", AgentSettings, node=node)
    log.info("recording %s %s", settings.node, f"for {seconds} s" if seconds else "until Ctrl-C")
    run_until_stopped(record(file, settings, LiveMachine(), SharedClock(), seconds))
    log.info("recorded %s to %s", settings.node, file)


@main.command("check", short_help="Try each source, and delivery.")
@config_option
@delivery_options
def check_command(**options: Any) -> None:
    """Sample once, and say what each source read, or why not and how to fix it. Exits 1 if one fails.

    It also sends the correlator a batch with no rows, to see whether this node is admitted.

    \b
    Example: stallscope-agent check
    """
    settings = _settings(**options)
    runners = SourceRunners(options=settings.sources, quiet=True)  # The table says it all.
    lines = asyncio.run(check.check(runners, LiveMachine(), SharedClock()))
    lines.append(check.Line("delivery", *asyncio.run(try_delivery(settings))))
    click.echo("\n".join(check.table(lines)))
    sys.exit(any(line.status == "failing" for line in lines))


class _HealthCommand(click.Command):
    """Status 1 gets a node drained, so every failure of the check itself must have another."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except (UserError, OSError) as error:
            raise click.UsageError(str(error)) from None


@main.command("health", cls=_HealthCommand, short_help="A health check for Slurm or Kubernetes.")
@config_option
@delivery_options
@click.option("--unless-drained", is_flag=True, help="Pass if the node is known to be out of service already.")
def health_command(unless_drained: bool, **options: Any) -> None:
    """Ask the correlator whether this node's own hardware has a fault, and print why. It changes nothing.

    Exits 0 if not, 1 if so, and 2 if that cannot be known.

    \b
    Example: stallscope-agent health
    """
    try:
        health = asyncio.run(health_check.ask(_settings(**options)))
    except Exception as error:
        click.echo(f"unknown: {error}")
        sys.exit(2)
    click.echo("".join(each if each.isprintable() else " " for each in health.reason))
    sys.exit(not health.healthy and not (unless_drained and health.out_of_service))
