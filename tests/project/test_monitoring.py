"""The alert rules and the dashboard, against a real Prometheus."""

import json
import re
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
import yaml

from stallscope_correlator.incidents.alerts import runbooks
from stallscope_correlator.serving.reports.colours import COLOURS
from tests.support.commands import STALLSCOPE, eventually, free_port, need, output, running

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "alerts"
RULES = [
    rule
    for path in ALERTS.glob("*.rules.yml")
    for group in yaml.safe_load(path.read_text())["groups"]
    for rule in group["rules"]
]


def test_the_examples_are_accepted():
    need("promtool", "amtool")
    assert "SUCCESS" in output("promtool", "check", "config", ALERTS / "prometheus.yml")
    assert "SUCCESS" in output("amtool", "check-config", ALERTS / "alertmanager.yml")


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("alertname=StallscopeIncident severity=critical owner=storage", "pager"),
        ("alertname=StallscopeIncident severity=critical owner=operations user=ada", "users,pager"),
        ("alertname=StallscopeIncident severity=warning owner=operations user=ada", "users,tickets"),
        ("alertname=StallscopeIncident severity=critical owner=storage simulated=true", "tickets"),
        ("alertname=StallscopeIncident severity=warning owner=fabric", "tickets"),
        ("alertname=StallscopeIncident severity=notice owner=user", "users"),
        ("alertname=StallscopeCorrelatorDown severity=critical", "pager"),
        ("alertname=StallscopeWatchdog severity=none", "watchdog"),
    ],
)
def test_the_example_wakes_someone_only_for_what_is_critical_and_real(labels, receiver):
    need("amtool")
    routed = output("amtool", "config", "routes", "test", f"--config.file={ALERTS}/alertmanager.yml", *labels.split())
    assert routed.strip() == receiver


def test_every_cause_and_every_rule_has_a_runbook_and_every_rule_a_test():
    names, tested = [rule["alert"] for rule in RULES], Path(__file__).with_name("rules.test.yml").read_text()
    causes = COLOURS.keys() - {"working", "underused", "startup"}
    assert [name for name in [*names, *causes, "overload", "test"] if "## Act" not in (runbooks.text(name) or "")] == []
    assert [rule["annotations"]["runbook"] for rule in RULES] == [f"alerts/runbooks/{name}.md" for name in names]
    assert [name for name in names if f"alertname: {name}\n" not in tested] == []
    assert runbooks.text("../../README") is None


def test_each_rule_fires_at_its_time_and_not_before():
    need("promtool")
    assert "SUCCESS" in output("promtool", "test", "rules", Path(__file__).with_name("rules.test.yml"))


@pytest.mark.slow
def test_every_panel_and_every_metric_of_a_rule_has_data_from_a_running_stallscope(tmp_path):
    need("prometheus")
    agent, correlator, prometheus = (f"127.0.0.1:{free_port()}" for _ in range(3))
    (settings := tmp_path / "stallscope.toml").write_text(f'[agent]\nlisten = "{agent}"\n')
    scrape = {"job_name": "stallscope", "scrape_interval": "1s", "static_configs": [{"targets": [agent, correlator]}]}
    (config := tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scrape]}))

    panels = json.loads((ROOT / "dashboards/stallscope-itself.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    # The rules' other metrics need jobs and a destination, which the alerts' end-to-end test has, or a bucket.
    queries += re.findall(
        r"stallscope_(?:agent|correlator)_(?!bucket)\w+", (ALERTS / "stallscope.rules.yml").read_text()
    )

    def unanswered():
        try:
            urls = (f"http://{prometheus}/api/v1/query?query={urllib.parse.quote(query)}" for query in queries)
            return [url for url in urls if not json.load(urllib.request.urlopen(url))["data"]["result"]]
        except OSError:
            return queries

    with (
        running(STALLSCOPE, "up", "--config", settings, "--data", tmp_path / "data", "--listen", correlator),
        running(
            "prometheus",
            f"--config.file={config}",
            f"--storage.tsdb.path={tmp_path}/tsdb",
            f"--web.listen-address={prometheus}",
        ),
    ):
        assert eventually(lambda: unanswered() == [])
