"""Finds the configuration file when a command is given no `--config`."""

import os
from pathlib import Path

import click
import platformdirs

VARIABLE = "STALLSCOPE_CONFIG"
NAME = "stallscope.toml"
SYSTEM_FOLDER = Path("/etc/stallscope")


def find() -> Path | None:
    """An empty variable turns the search off. The choice goes to standard error, so that it is never a surprise."""
    if (named := os.environ.get(VARIABLE)) is not None:
        if named and not os.access(named, os.R_OK):
            raise click.UsageError(f"{VARIABLE} names {named}, which does not exist or cannot be read")
        return _announced(Path(named)) if named else None
    for path in (platformdirs.user_config_path("stallscope") / NAME, SYSTEM_FOLDER / NAME):
        if os.access(path, os.R_OK):
            return _announced(path)
        if os.access(path, os.F_OK):
            click.echo(f"Not using {path}: this account may not read it.", err=True)
        elif os.access(path.parent, os.F_OK) and not os.access(path.parent, os.X_OK):
            click.echo(f"Not looking in {path.parent}: this account may not open it.", err=True)
    return None


def _announced(path: Path) -> Path:
    click.echo(f"Using the configuration in {path}", err=True)
    return path
