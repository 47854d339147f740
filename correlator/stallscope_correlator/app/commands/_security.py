"""The `--credentials` option, and the settings with that folder filled in."""

from pathlib import Path

import click
from msgspec.structs import replace

from stallscope_collector.config import load
from stallscope_correlator.common.settings import CorrelatorSettings

credentials_option = click.option(
    "--credentials",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    envvar="STALLSCOPE_CREDENTIALS",
    show_envvar=True,
    help="The folder of users and certificates.",
)


def secured_settings(config: Path | None, credentials: Path | None, **flags: object) -> CorrelatorSettings:
    settings = load(config, "correlator", CorrelatorSettings, **flags)
    return replace(settings, security=replace(settings.security, credentials=credentials)) if credentials else settings
