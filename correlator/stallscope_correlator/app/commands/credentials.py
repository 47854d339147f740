"""`stallscope credentials`: makes, rotates, revokes and lists tokens and certificates."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from rich.text import Text

from stallscope_collector import hostlist
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._security import credentials_option, secured_settings
from stallscope_correlator.common.security.certificate_authority import alternative_names, expiry
from stallscope_correlator.common.security.credentials import Credentials
from stallscope_correlator.common.security.user import ROLES, Role
from stallscope_correlator.incidents.alerts.terminal import table
from stallscope_correlator.serving.reports import terminal


@click.group("credentials")
def credentials_command() -> None:
    """Make, rotate and revoke the tokens of nodes and readers, and the correlator's certificate.

    A running correlator follows at once. NAMES is a host list.

    \b
    Example: stallscope credentials add 'gpu[001-128]' --server head01 --credentials /etc/stallscope/credentials
    """


def _in_folder(command: Callable[..., None]) -> Callable[..., None]:
    @credentials_option
    @config_option
    @wraps(command)
    def found(credentials: Path | None, config: Path | None, **given: Any) -> None:
        if (folder := secured_settings(config, credentials).security.credentials) is None:
            raise click.UsageError("give --credentials DIR, or a --config that sets it under [correlator.security]")
        command(Credentials(folder), **given)

    return found


def _expanded(_: click.Context, parameter: click.Parameter, typed: tuple[str, ...]) -> list[str]:
    if not (names := hostlist.expand(",".join(typed))) and typed:
        raise click.BadParameter("it names nothing", param=parameter)
    return names


_names = click.argument("names", nargs=-1, required=True, callback=_expanded)


@credentials_command.command("add")
@_names
@click.option("--role", type=click.Choice(ROLES, case_sensitive=False), help="[default: writer]")
@click.option("--targets", metavar="HOSTLIST", help="The BMCs, their nodes, PDUs and switches that it may report on.")
@click.option("--nodes", metavar="HOSTLIST", help="Other nodes that it may send as. Here and above, * is any text.")
@click.option("--teams", metavar="TEAM,...", help="For an owner: the teams whose jobs it sees, besides its own.")
@click.option(
    "--server", metavar="NAME", multiple=True, callback=_expanded, help="Also certify the correlator under this name."
)
@_in_folder
def add(
    store: Credentials,
    names: list[str],
    role: Role | None,
    targets: str | None,
    nodes: str | None,
    teams: str | None,
    server: list[str],
) -> None:
    """Give each new name a token. One that exists keeps its token, and changes only in what is given.

    \b
    Example: stallscope credentials add prometheus --role reader
    """
    if server:
        alternative_names(server)
    tokens = store.add(names, role, nodes, targets, teams)
    _show_tokens(store, tokens)
    if kept := set(names) - tokens.keys():
        click.echo(f"Kept the token of {hostlist.fold(kept)}.")
    if server:
        _certify(store, server)


@credentials_command.command("rotate")
@_names
@_in_folder
def rotate(store: Credentials, names: list[str]) -> None:
    """Give each a new token. The old ones work until `revoke --old`.

    \b
    Example: stallscope credentials rotate 'gpu[001-128]'
    """
    _show_tokens(store, store.rotate(names))
    click.echo("The old ones work until you run `stallscope credentials revoke --old` on these names.")


@credentials_command.command("revoke")
@_names
@click.option("--old", is_flag=True, help="Only the tokens that `rotate` has replaced.")
@_in_folder
def revoke(store: Credentials, names: list[str], old: bool) -> None:
    """Shut each out, on open connections too.

    \b
    Example: stallscope credentials revoke gpu017
    """
    store.revoke(names, only_old=old)
    click.echo(f"Revoked {'the old tokens of ' * old}{hostlist.fold(names)}.")


@credentials_command.command("certify", short_help="Give the correlator a new certificate.")
@_names
@_in_folder
def certify(store: Credentials, names: list[str]) -> None:
    """Give the correlator a new certificate, for each name and address by which clients reach it.

    \b
    Example: stallscope credentials certify head01.example.com 10.0.0.5
    """
    _certify(store, names)


@credentials_command.command("list")
@_in_folder
def list_users(store: Credentials) -> None:
    """List who has credentials.

    \b
    Example: stallscope credentials list
    """
    alike: dict[tuple[str, ...], list[str]] = {}
    for user in store.users().values():
        valid = str(max(len(user.digests), len(user.verifiers)))
        alike.setdefault((user.role, valid, user.nodes, user.targets, user.teams), []).append(user.name)
    rows = ([Text(cell) for cell in (hostlist.fold(names), *same)] for same, names in sorted(alike.items()))
    terminal.console().print(
        table(("names", "role", "secrets", "nodes", "targets", "teams"), rows) if alike else "Nobody."
    )


def _show_tokens(store: Credentials, tokens: dict[str, str]) -> None:
    if tokens:
        path = store.token_file("NAME" if len(tokens) > 1 else next(iter(tokens)))
        click.echo(f"Made a token for {'each of ' * (len(tokens) > 1)}{hostlist.fold(tokens)} in {path}.")


def _certify(store: Credentials, names: list[str]) -> None:
    store.certify(names)
    click.echo(f"Certified {', '.join(names)} until {expiry(store.server_file):%Y-%m-%d} in {store.server_file}.")
    click.echo(f"Give every client {store.ca_file}.")


COMMAND = credentials_command
