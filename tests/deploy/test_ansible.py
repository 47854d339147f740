"""Lints the role, and runs its module on real credentials. `python -m tests.deploy.cluster` runs the whole role."""

import json
import os
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from stallscope_correlator.common.security.credentials import Credentials
from stallscope_correlator.common.security.users import Users
from tests.support.commands import STALLSCOPE, need, output, run

ANSIBLE = Path(__file__).parents[2] / "deploy/ansible"


@pytest.fixture
def programs():
    """The folder of Ansible's own environment."""
    need("ansible-lint")
    return Path(shutil.which("ansible-lint")).resolve().parent


@pytest.mark.slow
def test_ansible_lint_finds_nothing(programs, tmp_path):
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "ANSIBLE_HOME": str(tmp_path)}
    copy = shutil.copytree(ANSIBLE, tmp_path / "ansible")
    output("ansible-lint", "--offline", "--profile=production", "site.yml", cwd=copy, env=environment, input="")


@pytest.fixture
def site(tmp_path):
    return Credentials(tmp_path / "credentials")


@pytest.fixture
def module(programs, site):
    def called(held):
        nodes = [{"node": node, "token_hash": token and sha256(token.encode()).hexdigest()} for node, token in held]
        arguments = {"credentials": str(site.folder), "program": str(STALLSCOPE), "nodes": nodes}
        script = ANSIBLE / "roles/stallscope/library/stallscope_tokens.py"
        return json.loads(run(programs / "python", script, input=json.dumps({"ANSIBLE_MODULE_ARGS": arguments})).stdout)

    return called


def test_each_node_gets_a_token_only_if_it_needs_one(module, site):
    old = site.add(["kept", "kept.example.com", "rotated", "lost", "revoked"])
    site.rotate(["rotated"])
    site.revoke(["revoked"])
    for name in "kept", "lost":
        site.token_file(name).unlink()
    held = {"kept": old["kept"], "by-hand": old["kept.example.com"], "rotated": old["rotated"]}
    held |= {"revoked": old["revoked"], "lost": "", "new": ""}

    first, users = module(held.items()), Users(site.users_path)
    assert (first["changed"], first["revoked"]) == (True, ["revoked"])
    owners = {node: users.with_token(token).name for node, token in first["tokens"].items()}
    assert owners == {name: name for name in ("rotated", "lost", "new")}
    assert (users.with_token(old["lost"]), users.named("revoked"), users.named("by-hand")) == (None, None, None)

    second = module((held | first["tokens"]).items())
    assert (second["changed"], second["tokens"]) == (False, {})


@pytest.mark.parametrize(
    ("held", "complaint"), [([("viewer", "")], "has the role reader"), ([("n1", "")] * 2, "the same stallscope_node")]
)
def test_no_node_gets_the_token_of_a_reader_or_of_another_node(module, site, held, complaint):
    site.add(["viewer"], "reader")
    result = module(held)
    assert (result["failed"], complaint in result["msg"], "tokens" in result) == (True, True, False)
