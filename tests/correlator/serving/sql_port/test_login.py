import hashlib
import hmac
import random
import socket
import stat
from base64 import b64decode, b64encode
from collections import Counter
from contextlib import suppress

import psycopg
import pytest
from click.testing import CliRunner

from stallscope_collector.errors import UserError
from stallscope_correlator.app.cli import main
from stallscope_correlator.common.security import users_file
from stallscope_correlator.common.security.scram import Exchange, Verifier
from stallscope_correlator.common.security.users import Users
from stallscope_correlator.serving.sql_port.login import GSS, TLS
from tests.support.logs import forget_earlier_tests
from tests.support.postgres import PASSWORD, STARTUP, certificates, damaged, message, raw_client, sql_port, states

ATTEMPTS = ("wrong", "opening"), ("wrong", "answer"), (PASSWORD, "answer")


def credentials(*arguments, password=""):
    return CliRunner().invoke(main, ["credentials", *map(str, arguments)], input=password)


def test_the_exchange_in_rfc_7677():
    verifier = Verifier.of("pencil", b64decode("W22ZaJ0SNY7soEsUEjb6gQ=="))
    nonce, proof = b"%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0", b",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
    first, final = b"n,,n=user,r=rOprNGfwEbeRWgbNEkqO", b"c=biws,r=rOprNGfwEbeRWgbNEkqO" + nonce + proof
    assert Exchange(verifier, first, nonce).conclude(final) == b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="
    assert Exchange(verifier, first, b"a-later-login").conclude(final) is None
    for malformed in (b"", b"p=tls-server-end-point,,n=,r=a", b"n,,n=,r="):
        with pytest.raises(ValueError, match="malformed"):
            Exchange(verifier, malformed, nonce)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"password": "wrong"}, "password authentication failed for user 'planner'"),
        ({"user": "stranger"}, "password authentication failed for user 'stranger'"),
        ({"sslmode": "disable"}, "this port needs TLS"),
    ],
)
def test_a_login_is_refused(secure_url, options, complaint, caplog):
    with pytest.raises(psycopg.OperationalError, match=complaint):
        psycopg.connect(secure_url, **{"password": PASSWORD} | options)
    assert complaint in caplog.text


def test_what_was_sent_before_tls_is_not_taken_for_encrypted(secure_url):
    with raw_client(secure_url, message(b"", TLS.to_bytes(4)) + STARTUP) as client:
        assert states(client.replies(until=None)) == ["08P01"]


def scram_answer(first, challenge, password):
    parts = dict(part.split(b"=", 1) for part in challenge.split(b","))
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), b64decode(parts[b"s"]), int(parts[b"i"]))
    key, said = hmac.digest(salted, b"Client Key", "sha256"), b"c=biws,r=" + parts[b"r"]
    signature = hmac.digest(hashlib.sha256(key).digest(), b",".join((first, challenge, said)), "sha256")
    return message(b"p", said + b",p=" + b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True))))


def test_damaged_logins_never_break_the_port_nor_admit_a_wrong_password(data, tmp_path, caplog):
    (path := tmp_path / "users").write_text(f"planner:{Verifier.of(PASSWORD, b'salt', iterations=1)}")
    first, dice, ends = b"n=,r=nonce", random.Random(8), Counter()
    opening = [STARTUP, message(b"p", "SCRAM-SHA-256", (len(first) + 3).to_bytes(4), b"n,," + first)]

    def log_in(password, damage):
        """How it ends: with an error's state, admitted, or in silence."""
        sent = damaged(opening, dice) if damage == "opening" else b"".join(opening)
        with raw_client(url, message(b"", GSS.to_bytes(4)) + sent) as client, suppress(ConnectionError):
            assert client.socket.recv(1) == b"N"
            if damage != "opening":
                _, (_, challenge) = *client.replies(b"R"), *client.replies(b"R")
                answer = scram_answer(first, challenge[4:], password)
                client.socket.sendall(damaged([answer], dice) if damage else answer)
            client.socket.shutdown(socket.SHUT_WR)
            replies = client.replies(until=None)
            return "admitted" if (b"R", bytes(4)) in replies else "".join(states(replies))
        return ""

    forget_earlier_tests(caplog)
    with sql_port(data, users=path) as url:
        for _ in range(200):
            ends.update((password, log_in(password, damage)) for password, damage in ATTEMPTS)
        assert log_in(PASSWORD, None) == "admitted"
    assert {"08P01", "0A000", "28000", "28P01", "54000"} <= {end for _, end in ends}
    assert ends["wrong", "admitted"] == 0
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_the_port_follows_the_users_file(secure_url, secrets):
    path = secrets / "users"
    assert credentials("password", "grafana", "--users", path, password="pässword one \r\n").exit_code == 0
    with psycopg.connect(secure_url, user="grafana", password="pässword one ", autocommit=True) as connection:
        assert connection.execute("SELECT 1").fetchall() == [(1,)]
        assert credentials("revoke", "grafana", "--users", path).exit_code == 0
        with pytest.raises(psycopg.OperationalError, match="was removed"):
            connection.execute("SELECT 1")
    psycopg.connect(secure_url, password=PASSWORD).close()


def test_a_damaged_file_admits_nobody_until_it_is_mended(tmp_path, caplog):
    users_file.set_password(path := tmp_path / "users", "a", PASSWORD)
    known, good = Users(path), path.read_text()
    path.write_text(good + "b:hunter2\n")
    assert known.named("a") is None
    assert ("line 2: expected NAME:VERIFIER" in caplog.text, "hunter2" in caplog.text) == (True, False)
    path.write_text("\ufeff# Planners\r\n\r\n " + good.replace(":", " : ", 1))
    assert known.with_password("a", PASSWORD)
    assert known.verifiers("b")[0].salt == known.verifiers("b")[0].salt != known.verifiers("c")[0].salt


def test_the_file_is_private_and_an_edit_keeps_the_rest(tmp_path):
    (config := tmp_path / "stallscope.toml").write_text(f"[correlator.sql]\nusers = '{tmp_path}/users'")
    credentials("password", "a", "--config", config, password=PASSWORD)
    path = tmp_path / "users"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text("# Planners\n" + path.read_text())
    path.chmod(0o640)
    credentials("password", "a", "--config", config, password="another")

    [verifier] = users_file.read(path)["a"].verifiers
    assert path.read_text() == f"# Planners\na:{Verifier.of('another', verifier.salt)}\n"
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@pytest.mark.parametrize(
    ("arguments", "password", "complaint"),
    [
        (["password", "a:b"], "x", "a user's name has"),
        (["password", "a"], "\n", "the password is empty"),
        (["password", "a"], "no\u00a0break", "invisible or composite"),
        (["revoke", "a"], "", "does not have a"),
    ],
)
def test_a_mistake_changes_nothing(tmp_path, arguments, password, complaint):
    (path := tmp_path / "users").touch()
    assert complaint in credentials(*arguments, "--users", path, password=password).stderr
    assert path.read_text() == ""


def test_an_unsafe_or_broken_port_does_not_open(data, tmp_path):
    tls = certificates(tmp_path)
    (nobody := tmp_path / "users").touch()
    for settings, complaint in [
        ({"listen": "0.0.0.0:0", "users": nobody}, "needs `certificate`, `key` and `users`"),
        ({"listen": "0.0.0.0:0", **tls}, "needs `certificate`, `key` and `users`"),
        ({"listen": "5432"}, "write HOST:PORT"),
        ({"users": tmp_path / "missing"}, "cannot read the users"),
        ({**tls, "key": nobody}, "a certificate and its unencrypted key"),
    ]:
        with pytest.raises(UserError, match=complaint), sql_port(data, **settings):
            pass
