"""Grafana's dashboards read nothing else."""

import socket
from collections.abc import Iterator

from stallscope_correlator.doctor.finding import Finding
from stallscope_correlator.doctor.installation import Installation
from stallscope_correlator.doctor.port import TIMEOUT_S, nearby


def sql_port(installation: Installation) -> Iterator[Finding]:
    if not (listen := installation.settings.sql.listen):
        text = "It is off in this configuration, so Grafana shows nothing."
        yield Finding("warning", text, "Set `listen` under [correlator.sql].")
        return
    try:
        socket.create_connection(address := nearby(listen), TIMEOUT_S).close()
    except OSError as error:
        fix = "Restart the correlator with this configuration."
        yield Finding("problem", f"It cannot be reached at {address}: {error.strerror or error}.", fix)
    else:
        yield Finding("ok", f"It listens at {address}.")


CHECK = sql_port
