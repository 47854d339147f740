"""`stallscope up`: runs a correlator and this machine's agent in one process."""

from pathlib import Path

import click

from stallscope_collector import agent
from stallscope_collector.clock import SharedClock
from stallscope_collector.config import load
from stallscope_collector.errors import UserError
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.service import config_option, insecure_option, run_until_stopped
from stallscope_collector.settings import AgentSettings
from stallscope_correlator.app.commands._options import listen_option, own_data_option, prometheus_option
from stallscope_correlator.app.commands._security import credentials_option, secured_settings
from stallscope_correlator.app.server.main import serving


@click.command("up")
@config_option
@own_data_option
@listen_option
@prometheus_option
@credentials_option
@insecure_option
def up_command(config: Path | None, credentials: Path | None, **flags: object) -> None:
    """Run a correlator and an agent for this machine together. The agent's spool lies in the data directory.

    \b
    Example: stallscope up
    """
    settings = secured_settings(config, credentials, **flags)
    is_secured = bool(settings.security.users or settings.security.tls_files)
    if settings.security.users and not load(config, "agent", AgentSettings).security.token_file:
        raise UserError("with credentials, the agent needs [agent] `correlator` and [agent.security] `token_file`")

    async def up() -> None:
        async with serving(settings) as address:
            url = None if is_secured else f"http://{address}"  # Only [agent] knows the name in the certificate.
            local = load(config, "agent", AgentSettings, correlator=url, spool=str(settings.data / "spool"))
            await agent.run(local, LiveMachine(), SharedClock())

    run_until_stopped(up())


COMMAND = up_command
