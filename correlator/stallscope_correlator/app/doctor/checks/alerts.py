"""Checks that alert destinations are configured and reachable."""

import asyncio
from collections.abc import Iterator

from stallscope_collector.errors import UserError
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult
from stallscope_correlator.common.settings.alerts import DestinationSettings
from stallscope_correlator.incidents.alerts.destination import Destination

TRY = "`stallscope alerts test` sends it an alert that is marked as a test."


def alerts(installation: Installation) -> Iterator[CheckResult]:
    destinations = installation.settings.alerts.destinations
    if not any("critical" in each.severities for each in destinations):
        yield CheckResult(
            "warning", "Nobody is told of a critical incident.", "Add [[correlator.alerts.destinations]]."
        )
    for destination in destinations:
        yield _tried(destination, installation.now)
    for name, is_up in installation.metric("stallscope_alerts_destination_up").items() if destinations else ():
        if not is_up:
            waiting = installation.metric("stallscope_alerts_waiting")[name]
            text = f"The last delivery to {name} failed. Notifications that wait: {waiting:,.0f}."
            yield CheckResult("problem", text, f"The correlator's log says why. {TRY}")


def _tried(settings: DestinationSettings, now: int) -> CheckResult:
    """An empty list reaches Alertmanager as a real alert would. A webhook is not called."""
    try:
        asyncio.run(Destination(settings).send([], now))
    except UserError as error:
        return CheckResult(
            "problem", str(error), "Start it, or correct its table in [[correlator.alerts.destinations]]."
        )
    if settings.kind == "alertmanager":
        return CheckResult("ok", f"{settings.name} takes alerts.")
    return CheckResult("unchecked", f"{settings.name} cannot be tried without telling someone.", TRY)


CHECK = alerts
