"""A real kube-apiserver on loopback, and constructed objects. It has no scheduler or kubelet: tests play both."""

import http.client
import json
import re
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import yaml

from stallscope_correlator.common.settings.kubernetes import KubernetesSettings
from stallscope_correlator.inputs.schedulers.kubernetes.objects import PodObject
from stallscope_correlator.inputs.schedulers.kubernetes.pods import read_pod
from tests.support.commands import eventually, free_port, need, output, running

MANUAL = Path(__file__).parents[2] / "docs" / "schedulers.md"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
DRA = "/apis/resource.k8s.io/v1"
ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts"
PODS = "/api/v1/namespaces/default/pods"


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def unix(text):
    return int(datetime.fromisoformat(text).timestamp())


def container(limits, name="main", **more):
    return {"name": name, "image": "train", "resources": {"limits": limits}, **more}


def owned_by(kind, name, uid=None):
    return [{"apiVersion": "v1", "kind": kind, "name": name, "uid": uid or f"{name}-uid", "controller": True}]


def pod(name, gpus=1, spec=(), **metadata):
    containers = [container({"nvidia.com/gpu": str(gpus)} if gpus else {})]
    return {"metadata": {"name": name, **metadata}, "spec": {"containers": containers, **dict(spec)}}


def seen(manifest, created=100, node_name="", status=None, deleted_at=None, **settings):
    """What the correlator keeps of a pod, with its name as its UID."""
    about = {"namespace": "default", "uid": manifest["metadata"]["name"], "creationTimestamp": stamp(created)}
    sent = {"metadata": about | manifest["metadata"], "spec": manifest["spec"] | {"nodeName": node_name}}
    sent = msgspec.convert(sent | {"status": status or {}}, PodObject)
    return read_pod(KubernetesSettings(cluster="east", **settings), sent, None, deleted_at)


def finished(at, exit_code=0, reason=""):
    stop = {"exitCode": exit_code, "reason": reason, "finishedAt": stamp(at)}
    return {
        "phase": "Failed" if exit_code else "Succeeded",
        "containerStatuses": [{"name": "main", "state": {"terminated": stop}}],
    }


def node(name, capacity=None, ready="True", **metadata):
    capacity = {"nvidia.com/gpu": "8"} if capacity is None else capacity
    status = {"capacity": capacity, "conditions": [{"type": "Ready", "status": ready}]}
    return {"metadata": {"name": name, **metadata}, "status": status}


def resource_slice(node_name, **devices):
    listed = [
        {"name": name, "attributes": {key: {"string": value} for key, value in attributes.items()}}
        for name, attributes in devices.items()
    ]
    pool = {"name": node_name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": "gpu.nvidia.com", "nodeName": node_name, "pool": pool, "devices": listed}
    return {"metadata": {"name": node_name}, "spec": spec}


def claim(name, count=1):
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": count}}
    return {"metadata": {"name": name, "namespace": "default"}, "spec": {"devices": {"requests": [request]}}}


def allocation(pool, *devices, **more):
    results = [{"request": "gpu", "driver": "gpu.nvidia.com", "pool": pool, "device": each, **more} for each in devices]
    return {"allocation": {"devices": {"results": results}}}


def claiming(name):
    return {"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]}


class ApiServer:
    """`kubeconfig` is for the manual's service account. `call` acts as the administrator."""

    def __init__(self, folder, etcd, flags):
        folder.mkdir()
        self.folder, self.port = folder, free_port()
        self.kubeconfig, self.authority = folder / "kubeconfig", folder / "certs" / "apiserver.crt"
        self._flags = [f"--etcd-servers={etcd}", f"--etcd-prefix=/{folder.name}", f"--secure-port={self.port}", *flags]
        (folder / "tokens.csv").write_text("admin-token,admin,1,system:masters\n")
        self.write_kubeconfig(self.kubeconfig, {"tokenFile": "token"})

    def write_kubeconfig(self, path, user):
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.authority)}
        config = {
            "current-context": "rig",
            "clusters": [{"name": "rig", "cluster": cluster}],
            "users": [{"name": "rig", "user": user}],
            "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
        }
        path.write_text(yaml.safe_dump(config))
        return path

    def start(self):
        """With a new signing key, which voids every earlier token."""
        output("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", self.folder / "sa.key")
        flags = """--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
            --cert-dir=certs --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-key-file=sa.key
            --service-account-signing-key-file=sa.key --service-account-issuer=https://localhost
            --service-cluster-ip-range=10.0.0.0/24 --disable-admission-plugins=ServiceAccount"""
        with (self.folder / "log").open("w") as log:
            command = ["kube-apiserver", *flags.split(), *self._flags]
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def ready(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()[-2000:]
        try:
            return self._send("GET", "/readyz")[0] == self._send("GET", "/api/v1/namespaces/default")[0] == 200
        except OSError:
            return False

    def admit(self):
        manifests = re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        paths = f"{RBAC}/clusterroles", ACCOUNTS, f"{RBAC}/clusterrolebindings"
        for path, manifest in zip(paths, yaml.safe_load_all(manifests), strict=True):
            self.call("POST", path, manifest)
        self.rotate_token()

    def token(self, account="stallscope"):
        return self.call("POST", f"{ACCOUNTS}/{account}/token", {"spec": {}})["status"]["token"]

    def rotate_token(self):
        (self.folder / "token.new").write_text(self.token())
        (self.folder / "token.new").replace(self.folder / "token")

    def call(self, method, path, body=None):
        status, answer = self._send(method, path, body)
        assert status < 300, answer
        return json.loads(answer)

    def bind(self, name, node_name):
        """Return when, by the server's own account."""
        self.call("POST", f"{PODS}/{name}/binding", {"metadata": {"name": name}, "target": {"name": node_name}})
        return unix(self.call("GET", f"{PODS}/{name}")["status"]["conditions"][0]["lastTransitionTime"])

    def set_status(self, path, status):
        self.call("PATCH", f"{path}/status", {"status": status})

    def delete_pod(self, name):
        return unix(self.call("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")["metadata"]["deletionTimestamp"])

    def _send(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        trust = ssl.create_default_context(cafile=self.authority)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=trust, timeout=60)
        try:
            headers = {"Authorization": "Bearer admin-token", "Content-Type": kind}
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()


@contextmanager
def api_servers(folder, **flags_by_name):
    """One cluster for each name. They share an etcd."""
    need("etcd", "kube-apiserver", "openssl")
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = [f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}", f"--listen-peer-urls={peers}"]
    etcd += [f"--initial-advertise-peer-urls={peers}", f"--initial-cluster=default={peers}"]
    with ExitStack() as stack:
        stack.enter_context(running("etcd", f"--data-dir={folder / 'etcd'}", *etcd, stderr=subprocess.DEVNULL))
        servers = [ApiServer(folder / name, clients, flags) for name, flags in flags_by_name.items()]
        for server in servers:
            server.start()
            stack.callback(server.stop)
        for server in servers:
            eventually(server.ready)
            server.admit()
        yield servers
