"""The findings that rest on the running correlator's metrics."""

import pytest

from stallscope_collector.errors import UserError
from tests.support.doctor import NOW

BUCKET = {"url": "s3://gpus/east"}


def test_a_sound_correlator_gives_no_warning(patient):
    patient.metrics = """
        stallscope_correlator_failures_total{stage="flush"} 0
        stallscope_correlator_batches_total{code="200"} 900
        stallscope_correlator_batches_total{code="429"} 0"""
    assert patient.check("correlator") == ["ok: It answers at 127.0.0.1:9750."]


def test_failed_stages_namesakes_and_refused_batches(patient):
    patient.metrics = """
        stallscope_correlator_failures_total{stage="analysis"} 1200
        stallscope_correlator_name_clash{node="n1"} 1
        stallscope_correlator_batches_total{code="400"} 2
        stallscope_correlator_batches_total{code="503"} 7"""
    assert patient.check("correlator")[1:] == [
        "warning: Failures of `analysis` since it started: 1,200.",
        "problem: n1: two agents use this name, and their rows are mixed.",
        "warning: Batches refused since it started: 2 with HTTP 400, 7 with HTTP 503.",
    ]


def test_insecure_is_a_warning(patient):
    assert patient.check("correlator", insecure=True)[0].startswith("warning: It answers at 127.0.0.1:9750, and `ins")


def test_a_failed_delivery(patient, tmp_path):
    (url_file := tmp_path / "url").write_text("http://127.0.0.1:1/")
    patient.metrics = """
        stallscope_alerts_destination_up{destination="slack-1"} 0
        stallscope_alerts_destination_up{destination="webhook-1"} 1
        stallscope_alerts_waiting{destination="slack-1"} 3
        stallscope_alerts_waiting{destination="webhook-1"} 0"""
    assert patient.check("alerts", alerts={"destinations": [{"kind": "slack", "url_file": url_file}]})[1:] == [
        "problem: The last delivery to slack-1 failed. Notifications that wait: 3."
    ]


@pytest.mark.parametrize(
    ("published", "said"),
    [
        (NOW - 300, "ok: The last upload to s3://gpus/east was at 2024-10-03 23:55:00 UTC."),
        (NOW - 301, "problem: Nothing has been uploaded to s3://gpus/east since 2024-10-03 23:54:59 UTC."),
        (0, "problem: This correlator has uploaded nothing to s3://gpus/east."),
    ],
)
def test_the_bucket_is_judged_by_its_last_upload(patient, published, said):
    patient.metrics = f"stallscope_correlator_bucket_published_timestamp_seconds {published}"
    assert patient.check("bucket", bucket=BUCKET) == [said]
    assert patient.check("bucket") == []


def test_metrics_that_cannot_be_read_are_not_health(patient):
    patient.metrics = UserError("HTTP 401")
    unchecked = "unchecked: The correlator's metrics cannot be read: HTTP 401"
    assert patient.check("bucket", bucket=BUCKET) == patient.check("correlator")[1:] == [unchecked]
