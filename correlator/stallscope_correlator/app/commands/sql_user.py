"""`stallscope sql-user`: sets or removes the password of a user of the SQL port."""

import sys
from pathlib import Path

import click

from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._security import credentials_option, secured_settings
from stallscope_correlator.common.security import users_file
from stallscope_correlator.common.security.audit import record_command


@click.command("sql-user")
@click.argument("name")
@click.option(
    "--users",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The users file.  [default: `users` under [correlator.sql] in --config, or that of --credentials]",
)
@click.option("--remove", is_flag=True, help="Remove the user.")
@credentials_option
@config_option
def sql_user_command(name: str, path: Path | None, remove: bool, credentials: Path | None, config: Path | None) -> None:
    """Add a user of the SQL port, or change their password. A running correlator follows at once.

    It asks for the password, or reads the first line of standard input. Only a SCRAM verifier is stored.

    \b
    Example: stallscope sql-user grafana --users /etc/stallscope/sql-users
    """
    settings = secured_settings(config, credentials)
    if (path := path or settings.sql.users or settings.security.users) is None:
        raise click.UsageError(
            "give --users FILE, --credentials DIR, or a --config that sets `users` under [correlator.sql]"
        )
    if remove:
        users_file.remove(path, name)
    else:
        users_file.set_password(path, name, _password())
    if path == settings.security.users:
        record_command(path.parent, f"{'revoked' if remove else 'set the password of'} {name}")
    click.echo(f"{'Removed' if remove else 'Saved'} {name} in {path}")


def _password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    try:
        return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise UserError("the password must be in UTF-8") from None


COMMAND = sql_user_command
