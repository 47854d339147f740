import errno
import ssl
import stat
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import PosixPath

import pytest
import trustme
from click.testing import CliRunner

from stallscope_collector.errors import UserError
from stallscope_correlator.app.cli import main
from stallscope_correlator.common.security import certificate_authority
from stallscope_correlator.common.security.credentials import RENEW_WITHIN, Credentials
from stallscope_correlator.common.security.server_security import ServerSecurity
from stallscope_correlator.common.security.sql_users import SqlUsers
from stallscope_correlator.common.security.users import READ_AGAIN_S, Users
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.security import SecuritySettings


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "credentials"


@pytest.fixture
def run(folder):
    return lambda *arguments, **options: CliRunner().invoke(main, [*arguments, "--credentials", str(folder)], **options)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def shake_hands(credentials, name):
    """As strictly as Python 3.13 does."""
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context(cafile=credentials.ca_file)
    server.load_cert_chain(credentials.server_file)
    client.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    caller = client.wrap_bio(down, up, server_hostname=name)
    for side in caller, server.wrap_bio(up, down, server_side=True):
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    caller.do_handshake()


def test_one_command_makes_everything_and_shows_no_secret(run, folder):
    done = run("credentials", "add", "gpu[01-02]", "--server", "Head01.example.com,10.0.0.5", "--server", "::1")
    modes = {name: stat.S_IMODE((folder / name).stat().st_mode) for name in contents(folder)}
    assert modes == {
        **dict.fromkeys(["users", "server.pem", "actions.jsonl"], 0o640),
        **dict.fromkeys(["ca.key", "tokens/gpu01", "tokens/gpu02"], 0o600),
        "ca.pem": 0o644,
    }
    token = (folder / "tokens/gpu01").read_text().strip()
    assert [name for name, text in (contents(folder) | {"output": done.output}).items() if token in text] == [
        "tokens/gpu01"
    ]
    for name in "head01.example.com", "10.0.0.5", "::1":
        shake_hands(Credentials(folder), name)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(Credentials(folder), "head02.example.com")


def test_adding_again_keeps_tokens_and_the_authority_and_changes_only_what_is_given(run, folder):
    run("credentials", "add", "mgmt", "--nodes", "old-name", "--targets", "pdu1", "--server", "head01")
    before = contents(folder)
    assert "Kept the token of mgmt" in run("credentials", "add", "mgmt", "--targets", "pdu[1, 2] leaf*").output
    run("credentials", "certify", "head02")
    assert {name for name, text in contents(folder).items() if text != before[name]} == {
        "users",
        "server.pem",
        "actions.jsonl",
    }
    run("credentials", "rotate", "mgmt")
    listed = run("credentials", "list").output.splitlines()[-1]
    assert listed.split() == ["mgmt", "writer", "2", "old-name", "leaf*,pdu[1-2]"]
    run("credentials", "revoke", "mgmt")
    assert (run("credentials", "list").output, list((folder / "tokens").iterdir())) == ("Nobody.\n", [])


@pytest.mark.parametrize("key_type", [trustme.KeyType.RSA, trustme.KeyType.ECDSA])
def test_the_sites_own_issuing_authority_signs(folder, key_type):
    folder.mkdir()
    root = trustme.CA()
    issuing = root.create_child_ca(key_type=key_type)
    issuing.cert_pem.write_to_path(folder / "ca.pem")
    for wrong in None, root.private_key_pem:
        if wrong:
            wrong.write_to_path(folder / "ca.key")
        with pytest.raises(UserError, match="must be an authority's certificate and its unencrypted"):
            Credentials(folder).certify(["head01"])
    issuing.private_key_pem.write_to_path(folder / "ca.key")
    Credentials(folder).certify(["head01"])
    shake_hands(Credentials(folder), "head01")
    root.cert_pem.write_to_path(folder / "ca.pem")
    shake_hands(Credentials(folder), "head01")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("credentials add gpu02 ../gpu03", "'../gpu03' does not"),
        ("credentials add gpu[1-99999999]", "at most 65536 names"),
        ("credentials add ,", "it names nothing"),
        ("credentials add gpu02 --server https://head01:9750", "without a scheme or port"),
        ("credentials add gpu02 --targets pdu[1", "unmatched"),
        ("credentials add gpu01 --role admin", "revoke it before"),
        ("credentials add grafana --role reader --nodes *", "only a writer"),
        ("credentials rotate gpu[01-03]", "does not have gpu[02-03]"),
        ("credentials revoke gpu01 gpu1", "does not have gpu1"),
        ("credentials password gpu01", "gpu01 is a writer"),
    ],
)
def test_a_mistake_changes_nothing(run, folder, arguments, complaint):
    run("credentials", "add", "gpu01")
    before, done = contents(folder), run(*arguments.split(), input="a password")
    assert complaint in done.stderr
    assert contents(folder) == before


def test_a_password_takes_the_place_of_a_token_and_keeps_the_role(run, folder):
    token = Credentials(folder).add(["operator"], "admin")["operator"]
    run("credentials", "password", "operator", input="a password")
    users = Users(folder / "users")
    assert (users.with_token(token), users.with_password("operator", "a password").role) == (None, "admin")
    assert not (folder / "tokens/operator").exists()


def test_an_owners_password_opens_pages_but_not_sql_and_goes_with_the_old_tokens(run, folder):
    run("credentials", "add", "ada", "--role", "owner", "--teams", "vision")
    run("credentials", "password", "ada", input="a password")
    users = Users(folder / "users")
    assert users.with_password("ada", "a password").rights == "role=owner teams=vision"
    assert not any(each.matches("a password") for each in users.verifiers("ada"))
    run("credentials", "revoke", "ada", "--old")
    assert users.with_password("ada", "a password")
    token = Credentials(folder).rotate(["ada"])["ada"]
    run("credentials", "revoke", "ada", "--old")
    assert (users.with_password("ada", "a password"), users.with_password("ada", token).name) == (None, "ada")


def test_the_sql_ports_own_users_are_listed_and_revoked_with_the_rest(run, folder, tmp_path):
    (config := tmp_path / "site.toml").write_text(f"[correlator.sql]\nusers = '{tmp_path}/sql-users'")
    run("credentials", "add", "ada", "--role", "admin")
    for name in "ada", "ben":
        run("credentials", "password", name, "--config", str(config), input="a password")
    listed = run("credentials", "list", "--config", str(config)).output.splitlines()[-2:]
    assert [line.split()[:2] for line in listed] == [["ada,ben", "SQL"], ["ada", "admin"]]
    assert "does not have eve" in run("credentials", "revoke", "ada,eve", "--config", str(config)).stderr
    run("credentials", "revoke", "ada", "--config", str(config))
    assert (Credentials(folder).users(), list(SqlUsers(tmp_path / "sql-users").users())) == ({}, ["ben"])


def test_a_certificate_is_renewed_only_when_it_lacks_a_name_or_ends_soon(run, folder, monkeypatch):
    def renewed(*names):
        before = (folder / "server.pem").read_text()
        assert run("credentials", "certify", "--renew", *names).exit_code == 0
        return (folder / "server.pem").read_text() != before

    run("credentials", "certify", "head01", "::1")
    assert not renewed("HEAD01", "0::1")
    monkeypatch.setattr(certificate_authority, "SERVER_LASTS", RENEW_WITHIN)
    assert renewed("head02")
    monkeypatch.undo()
    assert [renewed("head02"), renewed("head02")] == [True, False]
    for name in "head01", "head02", "::1":
        shake_hands(Credentials(folder), name)


def test_renewing_never_replaces_the_sites_own_certificate_with_one_of_a_new_authority(run, folder):
    folder.mkdir()
    trustme.CA().issue_cert("head01").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    before = contents(folder)
    assert "must be an authority's" in run("credentials", "certify", "--renew", "head02").stderr
    assert contents(folder) == before


def test_a_line_that_a_template_made_is_understood(tmp_path):
    (path := tmp_path / "users").write_text(f"pods:SHA-256${sha256(b'token').hexdigest()} role=writer nodes=*\n")
    users = Users(path)
    assert "any.node" in users.with_token("token").allowed_nodes
    path.write_text(path.read_text().replace("role=", "rôle="))
    assert users.with_token("token") is None


def test_a_typed_line_may_have_capitals_but_cannot_say_a_thing_twice(tmp_path):
    line = f"pods:SHA-256${sha256(b'token').hexdigest().upper()} Role=Writer NODES=gpu*"
    (path := tmp_path / "users").write_text(line)
    assert Users(path).with_token("token").rights == "role=writer nodes=gpu*"
    path.write_text(f"{line} role=admin")
    with pytest.raises(UserError, match="line 1: expected"):
        Users(path)


def test_a_read_that_fails_for_a_moment_does_not_shut_everyone_out_for_good(folder, caplog):
    class Flaky(PosixPath):
        def read_text(self, **options):
            if failing:
                raise OSError(errno.EMFILE, "Too many open files")
            return super().read_text(**options)

    token = Credentials(folder).add(["gpu01"])["gpu01"]
    failing, now = False, 0
    users = Users(Flaky(folder / "users"), monotonic=lambda: now)
    Credentials(folder).add(["gpu02"])
    for now in 0, READ_AGAIN_S:  # noqa: B007
        failing = True
        assert users.with_token(token) is None
    failing, now = False, 2 * READ_AGAIN_S
    assert users.with_token(token).name == "gpu01"
    assert caplog.text.count("nobody is admitted") == 1


def test_commands_that_run_together_lose_nobody(folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: Credentials(folder).add([f"gpu{number}"]), range(12)))
    assert len(Credentials(folder).users()) == 12


def test_off_loopback_takes_both_users_and_a_certificate(folder, tmp_path):
    def guard(insecure=False, **security):
        settings = CorrelatorSettings(tmp_path, "0.0.0.0:9750", insecure, security=SecuritySettings(**security))
        return ServerSecurity(settings, lambda: 0)

    Credentials(folder).add(["gpu01"])
    (other := Credentials(tmp_path / "other")).certify(["head01"])
    certificate = {"certificate": other.server_file, "key": other.server_file}
    for half in {}, {"credentials": folder}, certificate:
        with pytest.raises(UserError, match=r"open to other machines.*stallscope credentials add"):
            guard(**half)
    assert guard(credentials=folder, **certificate).certificate
    assert guard(insecure=True, credentials=folder).users
    with pytest.raises(UserError, match="cannot read the users"):
        guard(insecure=True, credentials=tmp_path / "mistyped")
