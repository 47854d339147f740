"""The settings of the demo's correlator. It takes no data directory or scheduler from a configuration."""

import logging
import socket
from pathlib import Path

from msgspec.structs import replace

from stallscope_collector.address import Address, listening_address
from stallscope_collector.config import load
from stallscope_collector.errors import UserError
from stallscope_correlator.common.security.local_accounts import EVERYONE
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.retention import RetentionSettings
from stallscope_correlator.common.settings.security import SecuritySettings

# Not a real correlator's ports: an agent would hand its rows to the demo, which throws them away.
PAGE, SQL = Address("127.0.0.1", 9770), Address("127.0.0.1", 9772)
RETENTION = RetentionSettings(raw_days=1 / 24, minute_days=2, hour_days=7, disk_budget_gib=1)
MIN_DURATION_S = {"idle": 120}

log = logging.getLogger(__name__)


class _Given(CorrelatorSettings, frozen=True):
    listen: str = ""


def read(config: Path | None, **flags: object) -> CorrelatorSettings:
    """The caller sets `data`. Ports are settled now, so that a busy one is not found only after the wait."""
    given = load(config, "correlator", _Given, **flags)
    page = listening_address(given.listen, insecure=given.insecure) if given.listen else None
    sql = listening_address(given.sql.listen, insecure=True) if given.sql.listen else None
    return CorrelatorSettings(
        listen=str(free(page) if page else free_or_other(PAGE)),
        insecure=given.insecure,
        sql=replace(given.sql, listen=str(free(sql) if sql else free_or_other(SQL))),
        security=SecuritySettings(local_accounts=(EVERYONE,)),  # Its data is simulated.
        retention=RETENTION,
        reports=given.reports,
        alerts=replace(given.alerts, min_duration_s=MIN_DURATION_S | given.alerts.min_duration_s),
    )


def free(address: Address) -> Address:
    try:
        with socket.create_server(address, family=socket.AF_INET6 if ":" in address.host else socket.AF_INET) as probe:
            return Address(address.host, probe.getsockname()[1])
    except OSError as error:
        raise UserError(f"cannot listen on {address}: {error.strerror}") from None


def free_or_other(address: Address) -> Address:
    try:
        return free(address)
    except UserError:
        other = free(Address(address.host, 0))
        log.warning("port %d is busy, so the demo takes %d", address.port, other.port)
        return other
