"""`stallscope credentials`: manages users with their tokens and passwords, and the correlator's certificate."""

import sys

import click
from rich.text import Text

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_correlator.app.commands._credential_stores import UserStore, with_folder, with_user_stores
from stallscope_correlator.common.security import users_file
from stallscope_correlator.common.security.certificate_authority import alternative_names, expiry
from stallscope_correlator.common.security.credentials import RENEW_WITHIN, Credentials
from stallscope_correlator.common.security.user import ROLES, Role
from stallscope_correlator.incidents.alerts.terminal import table
from stallscope_correlator.serving.reports import terminal


@click.group("credentials")
def credentials_command() -> None:
    """Manage the tokens and passwords of nodes and people, and the correlator's certificate.

    A running correlator follows at once. NAMES is a host list.

    \b
    Example: stallscope credentials add 'gpu[001-128]' --server head01 --credentials /etc/stallscope/credentials
    """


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
@with_folder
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
        click.echo(f"Kept the token of {hostlist.compress(kept)}.")
    if server:
        store.certify(server)
        _show_certificate(store, server)


@credentials_command.command("password", short_help="Add a person with a password, or change it.")
@click.argument("name")
@with_user_stores
def password(stores: list[UserStore], name: str) -> None:
    """Set a password for the pages and SQL. It replaces the user's tokens. A new name becomes a reader.

    It asks for the password, or reads the first line of standard input. Only a SCRAM verifier is stored. If the SQL
    port has a users file of its own, the password goes there.

    \b
    Example: stallscope credentials password ada
    """
    stores[0].set_password(name, _read_password())
    click.echo(f"Saved the password of {name} in {stores[0].users_path}.")


@credentials_command.command("rotate")
@_names
@with_folder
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
@with_user_stores
def revoke(stores: list[UserStore], names: list[str], old: bool) -> None:
    """Remove users. Their open connections are refused too.

    \b
    Example: stallscope credentials revoke gpu017
    """
    held = {store: store.users().keys() & names for store in stores}
    users_file.known(" or ".join(str(store.users_path) for store in stores), set().union(*held.values()), names)
    for store, some in held.items():
        if some:
            store.revoke(some, only_old=old)
            click.echo(f"Revoked {'the old tokens of ' * old}{hostlist.compress(some)} in {store.users_path}.")


@credentials_command.command("certify", short_help="Give the correlator a new certificate.")
@_names
@click.option(
    "--renew", is_flag=True, help=f"Only if it lacks a name or ends within {RENEW_WITHIN.days} days. Its names stay."
)
@with_folder
def certify(store: Credentials, names: list[str], renew: bool) -> None:
    """Give the correlator a new certificate, for each name and address by which clients reach it.

    \b
    Example: stallscope credentials certify head01.example.com 10.0.0.5
    """
    if not renew:
        store.certify(names)
    elif not (names := store.renew(names)):
        click.echo(f"Kept {store.server_file}, which ends on {expiry(store.server_file):%Y-%m-%d}.")
        return
    _show_certificate(store, names)


@credentials_command.command("list")
@with_user_stores
def list_users(stores: list[UserStore]) -> None:
    """List who has credentials.

    \b
    Example: stallscope credentials list
    """
    alike: dict[tuple[str, ...], list[str]] = {}
    for store in stores:
        for user in store.users().values():
            role = user.role if isinstance(store, Credentials) else "SQL only"
            valid = str(max(len(user.digests), len(user.verifiers)))
            alike.setdefault((role, valid, user.nodes, user.targets, user.teams), []).append(user.name)
    rows = ([Text(cell) for cell in (hostlist.compress(names), *same)] for same, names in sorted(alike.items()))
    terminal.console().print(
        table(("names", "role", "secrets", "nodes", "targets", "teams"), rows) if alike else "Nobody."
    )


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    try:
        return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise UserError("the password must be in UTF-8") from None


def _show_tokens(store: Credentials, tokens: dict[str, str]) -> None:
    if tokens:
        path = store.token_file("NAME" if len(tokens) > 1 else next(iter(tokens)))
        click.echo(f"Made a token for {'each of ' * (len(tokens) > 1)}{hostlist.compress(tokens)} in {path}.")


def _show_certificate(store: Credentials, names: list[str]) -> None:
    click.echo(f"Certified {', '.join(names)} until {expiry(store.server_file):%Y-%m-%d} in {store.server_file}.")
    click.echo(f"Give every client {store.ca_file}.")


COMMAND = credentials_command
