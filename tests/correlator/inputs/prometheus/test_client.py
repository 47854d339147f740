"""Against a server that answers as it is told to."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from stallscope_collector.errors import UserError
from stallscope_correlator.inputs.prometheus.client import PrometheusClient

METRIC = "DCGM_FI_DEV_GPU_UTIL_RATIO"
NOTHING = 200, {"data": []}


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        asked = {name: value for name, [value] in parse_qs(urlsplit(self.path).query).items()}
        self.server.requests.append((self.headers, asked))
        status, reply = self.server.answer(asked)
        self.send_response(status)
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()
        self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock():
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.url, server.requests, server.answer = f"http://127.0.0.1:{server.server_port}", [], lambda _: NOTHING
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def one_gpu(asked):
    if "query" not in asked:
        return 200, {"data": [METRIC]}
    until, length_s = int(asked["time"]), int(re.search(r"\[(\d+)s]", asked["query"])[1])
    values = [[end - 7, "87"] for end in range(until - length_s + 60, until + 1, 60)]
    labels = {"__name__": METRIC, "UUID": "GPU-1", "Hostname": "gpu01"}
    return 200, {"data": {"result": [{"metric": labels, "values": values}]}}


def test_a_busy_server_is_asked_again_ever_later(mock):
    replies, pauses = iter([(503, b""), (429, {"error": "too many outstanding requests"}), NOTHING]), []
    mock.answer = lambda _: next(replies)
    assert PrometheusClient(mock.url, pause=pauses.append).ask("labels", {}, list[str]) == []
    assert pauses == [1, 2]
    mock.answer = lambda _: (502, b"<html>")
    with pytest.raises(UserError, match=r"502 Bad Gateway\. Run the same command again"):
        PrometheusClient(mock.url, pause=pauses.append).ask("labels", {}, list[str])


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, b""), "refuses access (401)"),
        ((404, b""), "comes before /api/v1/query"),
        ((302, b""), "302 Found"),
        ((200, b"<html>"), "does not answer like Prometheus"),
    ],
)
def test_a_wrong_address_is_explained_at_once(mock, new_site, reply, message):
    mock.answer = lambda _: reply
    assert message in new_site().import_from(mock.url, status=1)
    assert len(mock.requests) == 1


def test_credentials_come_from_files_and_are_never_shown(mock, new_site, tmp_path):
    (secret := tmp_path / "secret").write_text("s3cret\n")
    site = new_site()
    said = site.import_from(mock.url, "--token-file", secret, "--tenant", "lab", status=1)
    assert (mock.requests[-1][0]["Authorization"], mock.requests[-1][0]["X-Scope-OrgID"]) == ("Bearer s3cret", "lab")
    said += site.import_from(mock.url, "--user", "me", "--password-file", secret, status=1)
    assert base64.b64decode(mock.requests[-1][0]["Authorization"].removeprefix("Basic ")) == b"me:s3cret"
    said += site.import_from(mock.url.replace("//", "//me:s3cret@"), status=1)
    assert "no user name, password or query" in said
    assert "s3cret" not in said
    assert "no certificate" in site.import_from(mock.url, "--ca-file", secret, status=1)


def test_it_carries_on_where_it_stopped(mock, new_site):
    site = new_site()
    mock.answer = lambda asked: one_gpu(asked) if len(mock.requests) <= 3 else (400, {"error": "out of order"})
    assert "out of order" in site.import_from(mock.url, minutes=(30, 100), status=1)
    first_start, mock.answer = int(mock.requests[0][1]["start"]), one_gpu
    mock.requests.clear()
    site.import_from(mock.url, minutes=(30, 100))
    assert [int(asked["start"]) for _, asked in mock.requests if "start" in asked] == [first_start + 3600]
    assert site.rows("SELECT count(*), max(utilisation_pct) FROM gpu_minutes") == [(70, 87)]


def test_a_query_that_is_always_too_much_ends_the_halving(mock, new_site):
    mock.answer = lambda asked: (422, {"error": "too many samples"}) if "query" in asked else one_gpu(asked)
    assert "even for one minute" in new_site().import_from(mock.url, status=1)


def test_the_followed_servers_credentials_go_to_no_other(mock, new_site, tmp_path):
    (secret := tmp_path / "secret").write_text("s3cret")
    (config := tmp_path / "c.toml").write_text(
        f'[correlator.prometheus]\nurl = "{mock.url}"\ntoken_file = "{secret}"\n'
    )
    for url, sent in ((f"{mock.url}/graph", "Bearer s3cret"), (f"{mock.url}/other", None)):
        (site := new_site()).import_from(url, "--config", config, status=1)
        assert mock.requests[-1][0]["Authorization"] == sent
    assert "give the server's URL" in site.run("import-prometheus", status=1)


@pytest.mark.parametrize(
    ("warning", "asks_again"),
    [('PromQL info: metric might not be a counter: "node_netstat_Tcp_OutSegs"', False), ("a store is down", True)],
)
def test_only_a_warning_about_the_data_leaves_a_span_to_be_read_again(mock, new_site, warning, asks_again):
    mock.answer = lambda asked: (200, one_gpu(asked)[1] | {"warnings": [warning]})
    site = new_site()
    site.import_from(mock.url, minutes=(30, 35))
    mock.requests.clear()
    site.import_from(mock.url, minutes=(30, 35))
    assert bool(mock.requests) == asks_again
