"""The alert that `stallscope alerts test` sends."""

from stallscope_correlator.common.records.incidents import Incident, Notification, Owner, Severity
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents.alerts import links
from stallscope_correlator.incidents.alerts.advice import Advice
from stallscope_correlator.incidents.alerts.facts import IncidentDetails
from stallscope_correlator.incidents.alerts.payloads import TEST_ID, Alert
from stallscope_correlator.incidents.alerts.wording import clock


def sample_alert(severity: Severity, owner: Owner, settings: AlertSettings, now: int) -> Alert:
    name, summary = f"{TEST_ID}-{now}", "nothing is wrong"
    incident = Incident(
        id=name,
        phase="ongoing",
        severity=severity,
        owner=owner,
        cause="test",
        summary=summary,
        nodes=[],
        gpus=0,
        jobs=0,
        lost_gpu_seconds=0,
        risks=[],
        evidence=["someone ran `stallscope alerts test`"],
        ruled_out=[],
        not_measured=[],
        start_time=now,
        detected_time=now,
        seen_time=now,
    )
    details = IncidentDetails(
        incident=incident,
        headline=f"[TEST] a test alert of {clock(now)}: {summary}",
        simulated=False,
        culprit=None,
        jobs=[],
        cost=None,
        currency="",
        earlier=[],
        advice=Advice("stallscope incidents", "Tell whoever sent it that it has arrived."),
        runbook="test",
        links={name: url for name, url in links.of(incident, None, settings).items() if name != "incident"},
    )
    sent = Notification(
        incident=name,
        status="firing",
        severity=severity,
        owner=owner,
        cause="test",
        summary=summary,
        live=True,
        start_time=now,
    )
    return Alert(sent, details)
