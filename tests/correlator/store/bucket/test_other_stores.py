"""Stores that differ from AWS, as a mock that behaves as their bug reports say."""

import asyncio
import hashlib
import re
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stallscope_collector.errors import UserError
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.bucket import BucketSettings
from stallscope_correlator.store.bucket import sync
from stallscope_correlator.store.bucket.lease import Lease, NotOwnerError, fetch
from stallscope_correlator.store.bucket.publisher import Publisher
from stallscope_correlator.store.bucket.startup import open_owned
from stallscope_correlator.store.bucket_errors import ConflictError
from tests.support.alerts import until


class Store(BaseHTTPRequestHandler):
    """Like older MinIO, it wants Content-MD5 and knows no other checksum on a put."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if "list-type" in self.path:
            return self.reply(200, b"<ListBucketResult/>")
        return (
            self.reply(200, self.server.objects[self.path])
            if self.path in self.server.objects
            else self.fail(404, "NoSuchKey")
        )

    def do_PUT(self):
        body, old = self.body(), self.server.objects.get(self.path)
        if body is None or "x-amz-sdk-checksum-algorithm" in self.headers:
            return self.fail(400, "InvalidDigest")
        wanted = self.headers["If-Match"]
        if old is not None and (
            self.headers["If-None-Match"] or (wanted and not self.server.matches(wanted, etag(old)))
        ):
            return self.fail(412, "PreconditionFailed")
        self.server.objects[self.path] = body
        return self.reply(200, b"", of=body)

    def do_POST(self):
        if (body := self.body()) is None or not self.server.deletes:
            return self.fail(400, "MissingContentMD5" if body is None else "AccessDenied")
        for key in re.findall("<Key>(.*?)</Key>", body.decode()):
            self.server.objects.pop(f"/test/{key}", None)
        return self.reply(200, b"<DeleteResult/>")

    def body(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        return body if self.headers["Content-MD5"] == b64encode(hashlib.md5(body).digest()).decode() else None

    def fail(self, status, code):
        self.reply(status, f"<Error><Code>{code}</Code><Message>no</Message></Error>".encode())

    def reply(self, status, body, of=None):
        self.send_response(status)
        self.send_header("ETag", f'"{etag(body if of is None else of)}"')
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def etag(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    (keys := tmp_path / "keys").write_text("[default]\naws_access_key_id = a\naws_secret_access_key = b\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        server.objects, server.deletes, server.matches = {}, True, lambda sent, tag: sent == f'"{tag}"'
        endpoint = f"http://127.0.0.1:{server.server_port}"
        server.settings = BucketSettings(url="s3://test/a", endpoint=endpoint, region="r", credentials_file=keys)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("form", ['"{}"', "{}"], ids=["quoted", "unquoted, as in Ceph"])
def test_it_publishes_and_deletes_and_a_second_owner_still_fences_the_first(store, tmp_path, form):
    store.matches = lambda sent, tag: sent == form.format(tag)
    with open_owned(tmp_path / "a", store.settings) as local:
        bucket = local.manifest.origin
        bucket.objects().quotes_etags = None  # As after a restart.
        (publisher := Publisher(Lease(bucket, local.folder), local.snapshot)).publish()
        assert (fetch(bucket).manifest.changes, list(store.objects)) == (
            local.manifest.changes,
            ["/test/a/manifest.json"],
        )
        Lease(bucket, tmp_path).take(fetch(bucket))
        with local.change() as change:
            change.manifest.latest["n1"] = 1
        with pytest.raises(ConflictError):
            publisher.publish()
        with pytest.raises(NotOwnerError):
            publisher.publish()


@pytest.mark.parametrize(
    ("quirk", "said"),
    [
        ({"matches": lambda *_: False}, "refuses every put with If-Match"),
        ({"matches": lambda sent, _: '"' not in sent}, "ignores conditions"),
        ({"deletes": False}, "AccessDenied"),
    ],
)
def test_a_store_that_cannot_work_is_refused_at_the_first_start(store, tmp_path, quirk, said):
    vars(store).update(quirk)
    with pytest.raises(UserError, match=said), open_owned(tmp_path / "a", store.settings):
        pass


async def test_publishing_that_keeps_failing_is_logged(store, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(sync, "PUBLISH_EVERY_S", 0.05)
    async with serving(CorrelatorSettings(tmp_path / "a", "127.0.0.1:0", bucket=store.settings)):
        store.matches = lambda *_: False
        await asyncio.to_thread((tmp_path / "a/new.state").touch)
        await until(lambda: re.search("the bucket is behind.*PreconditionFailed", caplog.text), patience_s=30)
