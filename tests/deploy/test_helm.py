"""The chart on a real API server. There is no kubelet, so `Pod` lays out a pod's files and runs its commands."""

import base64
import json
import re
import ssl
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

import psycopg
import pytest
import yaml
from click.testing import CliRunner

from stallscope_collector import __version__
from stallscope_collector.config import convert
from stallscope_correlator.app.cli import main
from stallscope_correlator.common.settings import CorrelatorSettings
from tests.support import kubernetes
from tests.support.commands import eventually, free_port, need, output, run, running

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/stallscope"
EVERYTHING = """--set=serviceMonitor.enabled=true,dask.workers=2,bucket.url=s3://gpus/east,bucket.secret=s3
    --set=alertmanagerUrl=http://alertmanager:9093,agent.hostPaths={/mnt},correlator.storage.className=fast
    --set=correlator.config.retention.raw_days=7,correlator.kubernetes.team_label=team""".split()  # noqa: SIM905


@pytest.fixture(autouse=True, scope="module")
def _tools():
    need("helm", "kubectl")


def by_name(text):
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.load_all(text, yaml.CSafeLoader) if each}


@pytest.fixture(scope="module")
def everything():
    return by_name(output("helm", "template", "stallscope", CHART, "--namespace=watch", *EVERYTHING))


class Release:
    def __init__(self, server):
        self.server = server
        self._admin = "--kubeconfig", server.write_kubeconfig(server.folder / "admin", {"token": "admin-token"})

    def install(self):
        output("helm", "upgrade", "--install", "stallscope", CHART, "-n", "watch", "--create-namespace", *self._admin)

    def kubectl(self, *arguments, **options):
        return run("kubectl", *self._admin, "--cache-dir", self.server.folder / "cache", *arguments, **options)

    def get(self, kind, name):
        group = "apis/apps/v1" if kind.endswith("sets") else "api/v1"
        return self.server.call("GET", f"/{group}/namespaces/watch/{kind}/{name}")

    def secret(self, name):
        return {key: base64.b64decode(value).decode() for key, value in self.get("secrets", name)["data"].items()}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    with kubernetes.api_servers(tmp_path_factory.mktemp("helm"), east=["--allow-privileged"]) as [server]:
        (release := Release(server)).install()
        yield release


class Pod:
    """Its paths lie under `root`, and `moved` says what stands for its addresses."""

    def __init__(self, release, kind, name, root, moved):
        self.spec = release.get(kind, name)["spec"]["template"]["spec"]
        self._moved = {"/etc/stallscope": f"{root}/etc/stallscope", "/var/lib": f"{root}/var/lib"} | moved
        volumes = {each["name"]: each for each in self.spec["volumes"]}
        for mount in self.spec["containers"][0]["volumeMounts"]:
            (folder := Path(f"{root}{mount['mountPath']}")).mkdir(parents=True)
            for path, content in self._files(release, volumes.get(mount["name"], {})).items():
                (folder / path).parent.mkdir(exist_ok=True)
                (folder / path).write_text(content)

    def command(self, container, entry=None):
        return [self._move(each) for each in (*container.get("command", [entry]), *container["args"])]

    def _files(self, release, volume):
        if config := volume.get("configMap"):
            return {path: self._move(text) for path, text in release.get("configmaps", config["name"])["data"].items()}
        if secret := volume.get("secret"):
            held = release.secret(secret["secretName"])
            return {each["path"]: held[each["key"]] for each in secret["items"]} if "items" in secret else held
        return {}

    def _move(self, text):
        return re.sub("|".join(map(re.escape, self._moved)), lambda found: self._moved[found[0]], text)


def test_helm_finds_no_fault():
    output("helm", "lint", "--strict", CHART, *EVERYTHING)
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ("agent.nodeselector.a=b", "nodeselector"),
        ("dask.workers=1", "needs bucket.url"),
        ("alertmanagerUrl=http://a,correlator.config.alerts.destinations[0].kind=slack", "not both"),
    ],
)
def test_a_wrong_value_is_refused(values, said):
    done = run("helm", "template", CHART, "--set", f"credentials.create=false,{values}")
    assert done.returncode == 1
    assert said in done.stderr


def test_every_option_reaches_the_correlators_settings(everything):
    config = tomllib.loads(everything["ConfigMap", "stallscope"]["data"]["stallscope.toml"])
    settings = convert(config["correlator"], CorrelatorSettings, "chart")
    assert (settings.retention.raw_days, settings.kubernetes[0].team_label) == (7, "team")
    assert (settings.bucket.url, settings.dask.scheduler) == ("s3://gpus/east", "tls://stallscope-dask:8786")
    assert [each.url for each in settings.alerts.destinations] == ["http://alertmanager:9093"]


@pytest.mark.parametrize(
    ("values", "workers", "memory_mb"),
    [
        ("cluster=default", 4, 1024),
        ("correlator.resources.limits.memory=1500Mi", 1, 750),
        ("correlator.resources.limits.memory=2.5G", 2, 596),
        ("correlator.resources.limits.memory=17179869184,correlator.config.sql.workers=2", 2, 4096),
        ("correlator.config.sql.memory_mb=300", 4, 300),
        ("correlator.resources=null", 4, 2048),
    ],
)
def test_sql_workers_get_half_of_the_memory_limit(values, workers, memory_mb):
    made = by_name(output("helm", "template", "stallscope", CHART, "--set", f"credentials.create=false,{values}"))
    config = tomllib.loads(made["ConfigMap", "stallscope"]["data"]["stallscope.toml"])
    sql = convert(config["correlator"], CorrelatorSettings, "chart").sql
    assert (sql.workers, sql.memory_mb) == (workers, memory_mb)


def test_it_carries_every_dashboard_and_rule(everything):
    labelled = (each for each in everything.values() if "grafana_dashboard" in each["metadata"].get("labels", ()))
    dashboards = {name: text for each in labelled for name, text in each["data"].items()}
    assert dashboards == {path.name: path.read_text() for path in ROOT.glob("dashboards/*.json")}
    files = sorted(ROOT.glob("alerts/*.rules.yml"))
    groups = [group for path in files for group in yaml.safe_load(path.read_text())["groups"]]
    assert everything["PrometheusRule", "stallscope"]["spec"]["groups"] == groups


@pytest.mark.slow
def test_the_server_accepts_every_option_and_only_the_agent_is_privileged(release, everything):
    release.kubectl("label", "namespace", "watch", "pod-security.kubernetes.io/warn=restricted")
    built_in = [each for each in everything.values() if not each["apiVersion"].startswith("monitoring.")]
    renamed = json.dumps({"apiVersion": "v1", "kind": "List", "items": built_in}).replace('e": "stallscope', 'e": "new')
    done = release.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", input=renamed)
    assert done.returncode == 0, done.stderr
    [violation] = [line for line in done.stderr.splitlines() if "PodSecurity" in line]
    assert 'privileged (container "agent"' in violation


@pytest.mark.slow
def test_the_server_accepts_each_documented_setup_of_the_gpu_operator(release, tmp_path):
    release.kubectl("label", "namespace", "watch", "resource.kubernetes.io/admin-access=true")
    section = (ROOT / "docs/install-kubernetes.md").read_text().partition("Operator's setups")[2].partition("\n## ")[0]
    pods = []
    for values in re.findall(r"```yaml\n(.*?)```", section, re.DOTALL):
        (file := tmp_path / "values.yaml").write_text(values)
        only = "--show-only=templates/agent.yaml", "--set=credentials.create=false"
        text = output("helm", "template", "other", CHART, "--namespace=watch", "-f", file, *only)
        done = release.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", input=text)
        assert done.returncode == 0, done.stderr
        pods += [each["spec"]["template"] for (kind, _), each in by_name(text).items() if kind == "DaemonSet"]
    client, _, nri, dra = pods
    assert client["spec"]["nodeSelector"] == {"nvidia.com/gpu.deploy.client": "true"}
    assert f"nvidia.cdi.k8s.io/container.{nri['spec']['containers'][0]['name']}" in nri["metadata"]["annotations"]
    assert dra["spec"]["containers"][0]["resources"]["claims"] == [{"name": dra["spec"]["resourceClaims"][0]["name"]}]
    assert ["runtimeClassName" in pod["spec"] for pod in pods] == [True, True, False, False]


@pytest.mark.slow
def test_an_upgrade_keeps_the_credentials(release):
    before = [release.secret(name) for name in ("stallscope", "stallscope-agent")]
    release.install()
    assert [release.secret(name) for name in ("stallscope", "stallscope-agent")] == before
    assert set(before[1]) == {"token", "ca.pem"}


@pytest.mark.slow
def test_the_correlator_may_only_list_and_watch(release):
    account = "--as=system:serviceaccount:watch:stallscope"
    granted, anyones = (
        set(release.kubectl("auth", "can-i", "--list", "--no-headers", "-n", "watch", who).stdout.splitlines())
        for who in (account, f"{account}-other")
    )
    beyond = {" ".join(line.split()) for line in granted} - {" ".join(line.split()) for line in anyones}
    kinds = "nodes", "pods", "resourceclaims.resource.k8s.io", "resourceslices.resource.k8s.io"
    assert beyond == {f"{kind} [] [] [list watch]" for kind in kinds}


@pytest.mark.slow
def test_its_pods_work_together_under_its_own_account(release, tmp_path):
    server, https, sql, metrics = release.server, free_port(), free_port(), free_port()
    server.call("POST", "/api/v1/nodes", kubernetes.node("gpu-1"))
    token = server.call("POST", "/api/v1/namespaces/watch/serviceaccounts/stallscope/token", {"spec": {}})["status"]
    account = server.write_kubeconfig(tmp_path / "kubeconfig", {"token": token["token"]})
    moved = {
        "0.0.0.0:9750": f"127.0.0.1:{https}",
        "0.0.0.0:9752": f"127.0.0.1:{sql}",
        "127.0.0.1:9751": f"127.0.0.1:{metrics}",
        "stallscope.watch.svc:9750": f"localhost:{https}",
        "[[correlator.kubernetes]]": f'[[correlator.kubernetes]]\nkubeconfig = "{account}"\nperiod_s = 1',
        "$(NODE_NAME)": "gpu-1",
    }
    correlator = Pod(release, "statefulsets", "stallscope", tmp_path / "correlator", moved)
    agent = Pod(release, "daemonsets", "stallscope-agent", tmp_path / "agent", moved)
    [setup], [serve], [sample] = (*map(correlator.spec.get, ("initContainers", "containers")), agent.spec["containers"])
    [source] = yaml.safe_load(release.secret("stallscope-datasource")["stallscope.yaml"])["datasources"]
    (authority := tmp_path / "ca.pem").write_text(source["secureJsonData"]["tlsCACert"])
    login = {"user": source["user"], "password": source["secureJsonData"]["password"], "sslrootcert": authority}
    address = {"host": source["url"].partition(":")[0], "hostaddr": "127.0.0.1", "port": sql}

    def as_grafana(query):
        with (
            suppress(psycopg.OperationalError),
            psycopg.connect(**address, **login, sslmode=source["jsonData"]["sslmode"], autocommit=True) as connection,
        ):
            return connection.execute(query).fetchall()

    def fetch(url, **headers):
        with urlopen(Request(url, headers=headers), context=ssl.create_default_context(cafile=authority)) as page:
            return page.read().decode()

    image = {"PATH": f"{Path(sys.executable).parent}:/bin"}
    output(*correlator.command(setup), env=image)
    with (
        running(*correlator.command(serve, "stallscope"), env=image),
        running(*agent.command(sample, "stallscope-agent"), env=image),
    ):
        eventually(lambda: list(tmp_path.glob("correlator/**/states/*")))  # Far cheaper to wait for than a query.
        found = eventually(lambda: as_grafana("SELECT node, cluster, gpus FROM nodes WHERE reporting AND gpus > 0"))
        assert found == [("gpu-1", "kubernetes", 8)]
        assert fetch(f"https://localhost:{https}{serve['livenessProbe']['httpGet']['path']}") == "ok"
        assert fetch(f"http://127.0.0.1:{metrics}{sample['livenessProbe']['httpGet']['path']}") == "ok"
        scraper = f"Bearer {release.secret('stallscope')['prometheus']}"
        assert "reporting_nodes 1" in fetch(f"https://localhost:{https}/metrics", Authorization=scraper)
        doctor = CliRunner().invoke(main, ["doctor", *correlator.command(serve, "")[2:], "--format=json"])
    sound = {each["check"] for each in json.loads(doctor.stdout)["findings"] if each["status"] == "ok"}
    assert sound >= {"correlator", "schedulers", "nodes", "certificates", "sql_port"}
    assert "metrics cannot be read" not in doctor.stdout
