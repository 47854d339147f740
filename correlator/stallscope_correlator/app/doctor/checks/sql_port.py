"""Checks that the SQL port, which Grafana's dashboards need, is open."""

import socket
from collections.abc import Iterator

from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.port import TIMEOUT_S, nearby
from stallscope_correlator.app.doctor.result import CheckResult


def sql_port(installation: Installation) -> Iterator[CheckResult]:
    if not (listen := installation.settings.sql.listen):
        text = "It is off in this configuration, so Grafana shows nothing."
        yield CheckResult("warning", text, "Set `listen` under [correlator.sql].")
        return
    try:
        socket.create_connection(address := nearby(listen), TIMEOUT_S).close()
    except OSError as error:
        fix = "Restart the correlator with this configuration."
        yield CheckResult("problem", f"It cannot be reached at {address}: {error.strerror or error}.", fix)
    else:
        yield CheckResult("ok", f"It listens at {address}.")


CHECK = sql_port
