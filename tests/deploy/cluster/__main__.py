"""Runs the Ansible role on three containers with their own systemd and sshd. docs/development.md says how."""

import json
import os
import sys
from pathlib import Path
from tempfile import mkdtemp

import click

from tests.deploy.cluster import first_release
from tests.deploy.cluster.hosts import NAMESPACES, booted, make_image
from tests.deploy.cluster.playbook import Playbook
from tests.support.commands import eventually

NOTHING = set(), set()
STAND_IN_FOR_GRAFANA = """sudo useradd grafana; sudo install -d /etc/grafana/provisioning/{datasources,dashboards}
printf '[Service]\\nExecStart=sleep infinity\\n' | sudo tee /etc/systemd/system/grafana-server.service"""
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


def rows(head, query):
    return json.loads(head.output(f'sudo stallscope sql --format json "{query}"'))


def all_report(head, names):
    now = head.output("date +%s").strip()
    query = f"SELECT DISTINCT node FROM host WHERE epoch(time) > {now}"
    eventually(lambda: {row["node"] for row in rows(head, query)} == names)


def processes(hosts):
    return [host.output("systemctl show --property MainPID 'stallscope*' 'grafana*'") for host in hosts]


def token(node):
    return node.output("sudo cat /etc/stallscope/token")


def run_again(playbook, hosts):
    before = processes(hosts)
    assert playbook.run() == playbook.run("--check") == NOTHING
    assert processes(hosts) == before


def install(folder, bundles, hosts):
    head, one, two = hosts
    for host in hosts:  # As on hardened systems.
        host.output("echo 'Defaults umask=0077' | sudo tee /etc/sudoers.d/umask")
    two.output(STAND_IN_FOR_GRAFANA)
    playbook = Playbook(folder, bundles, correlator=[head], agents=hosts, grafana=[two])
    assert playbook.run("--limit=head01,gpu01") == ({"head01", "gpu01"}, set())
    assert playbook.run("--limit=gpu02") == ({"gpu02"}, set())
    all_report(head, {"head01", "gpu01", "gpu02"})
    two.output("sudo -u grafana grep -q 'password: stallscope_' /etc/grafana/provisioning/datasources/stallscope.yaml")
    run_again(playbook, hosts)

    old = token(one), token(two)
    head.output("sudo stallscope credentials rotate gpu01; sudo rm /etc/stallscope/credentials/tokens/gpu02")
    two.output("sudo rm /etc/stallscope/token")
    assert playbook.run()[1] == set()
    assert not {token(one), token(two)} & set(old)
    head.output("sudo stallscope credentials revoke gpu01 --old")
    all_report(head, {"head01", "gpu01", "gpu02"})
    playbook.assert_no_secret_was_logged(head)

    head.output("sudo stallscope credentials revoke gpu01")
    assert playbook.run() == (set(), {"gpu01"})
    assert "gpu01" not in head.output("sudo cat /etc/stallscope/credentials/users")

    before = processes(hosts)
    assert playbook.run("--limit=gpu02", "-e", '{"stallscope_agent_settings": "spool_limit = 1"}')[1] == {"gpu02"}
    assert "Did you mean `spool_limit_mib`" in playbook.output
    assert processes(hosts) == before


def upgrade(folder, bundles, hosts, old_bundles):
    head, *nodes = hosts
    first_release.install(old_bundles, head, nodes)
    stored = "sudo stallscope sql --config /etc/stallscope/stallscope.toml --format json 'SELECT time, node FROM host'"
    old_rows = eventually(lambda: "gpu01" in (text := head.run(stored).stdout) and "gpu02" in text and json.loads(text))
    files = "sudo find /etc/stallscope -type f -exec sha256sum {} + | sort"
    before = [host.output(files) for host in hosts]

    playbook = Playbook(folder, bundles, correlator=[head], agents=nodes)
    assert playbook.run("--check")[1] == set()
    assert playbook.run() == ({"head01", "gpu01", "gpu02"}, set())
    assert [host.output(files) for host in hosts] == before
    all_report(head, {"gpu01", "gpu02"})
    new_rows = json.loads(head.output(stored))
    assert [row for row in old_rows if row not in new_rows] == []
    head.output(
        "curl --fail --cacert /etc/stallscope/ca.pem -K- https://head01.test:9750/", input='-u "ada:a password"'
    )
    for node in nodes:
        node.output("stallscope-agent health --help")  # The first release has no such command.
    run_again(playbook, hosts)
    playbook.assert_no_secret_was_logged(head)


@click.command()
@click.argument("bundles", type=FOLDER)
@click.option("--image", type=FOLDER, required=True, help="A Debian tree. debootstrap makes it if it is missing.")
@click.option("--upgrade-from", type=FOLDER, help="The first release's bundles. They are installed by hand first.")
@click.option("--in-namespaces", is_flag=True, hidden=True)
def main(bundles, image, upgrade_from, in_namespaces):
    if not in_namespaces:
        make_image(image)
        os.execvp(NAMESPACES[0], [*NAMESPACES, sys.executable, "-m", __package__, *sys.argv[1:], "--in-namespaces"])
    print(f"The hosts' files and the logs stay in {(folder := Path(mkdtemp(prefix='stallscope-cluster-')))}")
    with booted(image, folder, ["head01", "gpu01", "gpu02"]) as hosts:
        if upgrade_from:
            upgrade(folder, bundles, hosts, upgrade_from)
        else:
            install(folder, bundles, hosts)
    print("Passed.")


if __name__ == "__main__":
    main()
