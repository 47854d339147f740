"""The `--credentials` option, and the settings with that folder filled in."""

from pathlib import Path

import click
from msgspec.structs import asdict, replace

from stallscope_collector.config import convert, load
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.prometheus import PrometheusSettings

credentials_option = click.option(
    "--credentials",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    envvar="STALLSCOPE_CREDENTIALS",
    show_envvar=True,
    help="The folder of users and certificates.",
)


def secured_settings(config: Path | None, credentials: Path | None, **flags: object) -> CorrelatorSettings:
    url = flags.pop("prometheus", None)
    settings = load(config, "correlator", CorrelatorSettings, **flags)
    if url:
        server = convert(asdict(settings.prometheus) | {"url": url}, PrometheusSettings, "--prometheus")
        settings = replace(settings, prometheus=server)
    return replace(settings, security=replace(settings.security, credentials=credentials)) if credentials else settings
