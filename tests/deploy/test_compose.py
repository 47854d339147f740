"""No container engine runs here. Compose reads its file, and each program the files that it would be given."""

import shutil
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

import pytest
import yaml

from stallscope_collector.config import load
from stallscope_correlator.app.commands.demo import demo_command
from stallscope_correlator.common.settings import CorrelatorSettings
from tests.support.commands import need, output

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    need("docker-compose")
    return yaml.safe_load(output("docker-compose", "-f", ROOT / "deploy/compose/compose.yaml", "config"))["services"]


def mounted(service, root):
    """The container's files, as far as they come from the checkout."""
    for volume in service["volumes"]:
        source, target, _ = volume.split(":") if isinstance(volume, str) else (volume["source"], volume["target"], "")
        (place := root / target[1:]).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, place)
    return root


@pytest.fixture
def settings(services, tmp_path):
    root = mounted(services["correlator"], tmp_path / "correlator")
    name, *options = (f"{root}{each}" if each.startswith("/") else each for each in services["correlator"]["command"])
    assert name == demo_command.name
    return load(demo_command.make_context(name, options).params["config"], "correlator", CorrelatorSettings)


def within(service, listen):
    return f"{service}:{listen.rpartition(':')[2]}"


def test_ports_are_published_on_loopback_only(services):
    published = [port for service in services.values() for port in service["ports"]]
    assert len(published) == 5
    assert [port for port in published if "127.0.0.1" not in str(port)] == []


def test_alerts_go_to_an_alertmanager_that_pages_nobody(services, settings, tmp_path):
    need("amtool")
    config = mounted(services["alertmanager"], tmp_path) / "etc/alertmanager/alertmanager.yml"
    output("amtool", "check-config", config)
    assert [set(receiver) for receiver in yaml.safe_load(config.read_text())["receivers"]] == [{"name"}]
    assert [urlsplit(each.url).hostname in services for each in settings.alerts.destinations] == [True]


def test_prometheus_has_the_rules_and_watches_the_correlator(services, settings, tmp_path):
    need("promtool")
    config = mounted(services["prometheus"], tmp_path) / "etc/prometheus/prometheus.yml"
    assert f"{len(list(ROOT.glob('alerts/*.rules.yml')))} rule files found" in output(
        "promtool", "check", "config", config
    )
    [job] = yaml.safe_load(config.read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [within("correlator", settings.listen)]}]


def test_grafana_has_every_dashboard_and_both_data_sources(services, settings, tmp_path):
    root, variables = mounted(services["grafana"], tmp_path), services["grafana"]["environment"]

    def provisioned(kind, key):
        texts = (path.read_text() for path in sorted(root.glob(f"etc/grafana/provisioning/{kind}/*.yaml")))
        return [each for text in texts for each in yaml.safe_load(Template(text).substitute(variables))[key]]

    [provider] = provisioned("dashboards", "providers")
    found = {path.name for path in Path(f"{root}{provider['options']['path']}").rglob("*.json")}
    assert found == {path.name for path in ROOT.glob("dashboards/*.json")}
    assert Path(f"{root}{variables['GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH']}").is_file()
    urls = [each["url"] for each in provisioned("datasources", "datasources")]
    assert urls == ["http://prometheus:9090", within("correlator", settings.sql.listen)]
