"""Request bodies for Alertmanager, webhooks and Slack."""

import html
import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.records.incidents import Notification
from stallscope_correlator.incidents.alerts import message
from stallscope_correlator.incidents.alerts.facts import IncidentDetails

ALERT_NAME = "StallscopeIncident"
TEST_ID = "test"
FIRES_FOR_S = 7 * 86_400
"""Alertmanager calls an alert resolved once its end has passed. A correlator that falls silent must not cause that."""
TEST_FIRES_FOR_S = 300
WEBHOOK_VERSION = 1
MOST_JOBS = 1000
"""The worst hit. Many receivers refuse a body of over 1 MiB, and the page for the largest outage would be lost."""


class Alert(NamedTuple):
    notification: Notification
    details: IncidentDetails

    @property
    def is_test(self) -> bool:
        return self.notification.incident.startswith(TEST_ID)


def key(notification: Notification) -> str:
    return f"{notification.incident}/{notification.severity}/{notification.status}/{notification.start_time}"


def labels(alert: Alert) -> dict[str, str]:
    """They come from the notification alone, so they never change."""
    sent = alert.notification
    names = "incident", "severity", "owner", "cause", "cluster", "part", "node", "size", "user"
    marks = {"simulated": sent.cluster == SIMULATED, "test": alert.is_test}
    return (
        {"alertname": ALERT_NAME}
        | {name: value for name in names if (value := getattr(sent, name))}
        | {name: "true" for name, holds in marks.items() if holds}
    )


def for_alertmanager(alert: Alert, now: float) -> dict[str, Any]:
    sent, details = alert
    start = min(details.incident.start_time or 0, now)  # It is later if the clock has been set back.
    fires_until = now + (TEST_FIRES_FOR_S if alert.is_test else FIRES_FOR_S)
    return {
        "labels": labels(alert),
        "annotations": {"summary": details.headline, "description": message.body(details)}
        | {f"{name}_url": url for name, url in details.links.items()},
        "startsAt": datetime.fromtimestamp(start, UTC),
        "endsAt": datetime.fromtimestamp(
            fires_until if sent.status == "firing" else max(start, sent.end_time or 0), UTC
        ),
    } | ({"generatorURL": details.links["incident"]} if "incident" in details.links else {})


def for_webhook(alert: Alert) -> dict[str, Any]:
    sent, details = alert
    return {
        "version": WEBHOOK_VERSION,
        "id": key(sent),
        "status": sent.status,
        "time": sent.start_time,
        "labels": labels(alert),
        "text": message.text(details),
        "dossier": replace(details, jobs=details.jobs[:MOST_JOBS]),
    }


def for_slack(alert: Alert) -> dict[str, Any]:
    """The body is a block of code, in which neither Slack nor its imitators see markup or mentions."""
    sent, details = alert
    lines = message.lines(details)
    body = "\n".join(f"{label}: {line}" for label, line in lines if label.lower() not in details.links)
    links = " · ".join(f"<{html.escape(url)}|{name.title()}>" for name, url in details.links.items())
    is_silenced = details.incident.held == "silenced" and not details.incident.end_time
    state = sent.severity if sent.status == "firing" else "silenced" if is_silenced else "resolved"
    return {"text": f"*{state.upper()}* {_escaped(details.headline)}\n```\n{_escaped(body)}\n```\n{links}".rstrip()}


def _escaped(text: str) -> str:
    unmentioned = re.sub(r"@(?=[^\W\d])", "@\N{ZERO WIDTH SPACE}", text)
    return html.escape(unmentioned, quote=False).replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}")
