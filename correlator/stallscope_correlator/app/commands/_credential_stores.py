"""Options that find the credentials folder and the SQL port's own users file, for `stallscope credentials`."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._security import credentials_option, secured_settings
from stallscope_correlator.common.security.credentials import Credentials
from stallscope_correlator.common.security.sql_users import SqlUsers

UserStore = Credentials | SqlUsers
NO_FOLDER = "give --credentials DIR, or a --config that sets it under [correlator.security]"


def with_folder(command: Callable[..., None]) -> Callable[..., None]:
    """The command's first argument is the credentials folder."""

    @credentials_option
    @config_option
    @wraps(command)
    def found(credentials: Path | None, config: Path | None, **given: Any) -> None:
        if (folder := secured_settings(config, credentials).security.credentials) is None:
            raise click.UsageError(NO_FOLDER)
        command(Credentials(folder), **given)

    return found


def with_user_stores(command: Callable[..., None]) -> Callable[..., None]:
    """The command's first argument lists where users are kept. The SQL port's own file, if there is one, is first."""

    @click.option(
        "--users",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Only this users file.  [default: the folder's, and `users` under [correlator.sql]]",
    )
    @credentials_option
    @config_option
    @wraps(command)
    def found(users: Path | None, credentials: Path | None, config: Path | None, **given: Any) -> None:
        settings = secured_settings(config, credentials)
        in_folder = settings.security.users and settings.security.users.absolute()
        named = [users] if users else [settings.sql.users, in_folder]
        if not (paths := dict.fromkeys(path.absolute() for path in named if path)):
            raise click.UsageError(NO_FOLDER)
        command([Credentials(path.parent) if path == in_folder else SqlUsers(path) for path in paths], **given)

    return found
