"""A real S3 store on loopback, behind a door that can be shut or made to throttle."""

import os
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import STDOUT

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from stallscope_correlator.common.settings.bucket import BucketSettings
from tests.support.commands import eventually, free_port, need, running

KEY, SECRET = "test", "not-a-real-secret"
ENVIRONMENT = {"AWS_EC2_METADATA_DISABLED": "true"}
_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


class Door(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.fault = None
        """`down` cuts connections, `throttling` answers 503, and `deaf` lets requests in but no answer out."""
        self._port = port

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as store:
            threading.Thread(target=self._answers, args=(store, client), daemon=True).start()
            while (sent := client.recv(2**16)) and self.fault != "down":
                if self.fault == "throttling":
                    head = b"HTTP/1.1 503 Slow Down\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
                    client.sendall(head % len(_SLOW_DOWN) + _SLOW_DOWN)
                    break
                store.sendall(sent)
            store.shutdown(socket.SHUT_RDWR)

    def _answers(self, store, client):
        with suppress(OSError):
            while (sent := store.recv(2**16)) and (self.fault != "deaf" or sent.startswith(b"HTTP/1.1 100")):
                client.sendall(sent)
            client.shutdown(socket.SHUT_RDWR)


class Seaweed:
    def __init__(self, door, credentials):
        self.door = door
        self._credentials = credentials

    def settings(self, prefix=None, **more):
        where = {"endpoint": self.door.url, "region": "us-east-1", "credentials_file": self._credentials}
        return BucketSettings(url=prefix and f"s3://test/{prefix}", **where | {"takeover_after_s": 1} | more)

    def toml(self, prefix=None, **more):
        settings = self.settings(prefix, **more)
        given = ((key, getattr(settings, key)) for key in settings.__struct_fields__)
        return "[correlator.bucket]\n" + "".join(f'{key} = "{value}"\n' for key, value in given if value)

    @contextmanager
    def suffering(self, fault):
        self.door.fault = fault
        try:
            yield
        finally:
            self.door.fault = None


@contextmanager
def real_seaweed(folder):
    """With one empty bucket, called `test`. Version 4.18 holds up puts until 15 s after its start."""
    need("weed")
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    flags = ports | {"dir": ".", "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3": "true", "s3.port.iceberg": 0}
    flags |= {"master.telemetry": "false", "master.peers": "none", "master.volumeSizeLimitMB": 64, "volume.max": 100}
    flags |= {"filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock"}
    command = "weed", "-logdir=.", "server", *(f"-{name}={value}" for name, value in flags.items())
    environment = os.environ | {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
    (credentials := folder / "credentials").write_text(
        f"[default]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    )
    with (
        (folder / "log").open("w") as log,
        running(*command, cwd=folder, env=environment, stdout=log, stderr=STDOUT),
        Door(ports["s3.port"]) as door,
    ):
        threading.Thread(target=door.serve_forever, daemon=True).start()
        _make_bucket(f"http://127.0.0.1:{ports['s3.port']}")
        try:
            yield Seaweed(door, credentials)
        finally:
            door.shutdown()
            for part in "master", "volume", "filer", "s3":  # It leaves these behind when it is killed.
                Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)


def _make_bucket(endpoint):
    keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
    once = Config(retries={"total_max_attempts": 1})
    client = botocore.session.Session().create_client("s3", "us-east-1", endpoint_url=endpoint, config=once, **keys)

    def takes_objects():
        with suppress(BotoCoreError, ClientError):
            with suppress(ClientError):
                client.create_bucket(Bucket="test")
            return client.put_object(Bucket="test", Key="ready", Body=b"yes")

    eventually(takes_objects)
