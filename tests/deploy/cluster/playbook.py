"""Runs the project's playbook on test hosts, over SSH and sudo."""

import os
import re
import shlex
from base64 import b64encode
from pathlib import Path

from tests.support.commands import run

SITE = Path(__file__).parents[3] / "deploy/ansible/site.yml"


class Playbook:
    def __init__(self, folder, bundles, **groups):
        self.folder, self.log, self.output = folder, "", ""
        self.hosts = {host for hosts in groups.values() for host in hosts}
        lines = [
            line
            for group, hosts in groups.items()
            for line in (f"[stallscope_{group}]", *(f"{host.name} ansible_host={host.address}" for host in hosts))
        ]
        variables = "[all:vars]", "ansible_user=admin", f"stallscope_bundles={bundles}", "stallscope_server=head01.test"
        (folder / "inventory.ini").write_text("\n".join([*lines, *variables]))

    def run(self, *options):
        """Return the hosts on which a task changed something, and those on which one failed."""
        ssh = shlex.join(next(iter(self.hosts)).ssh_options)
        command = "ansible-playbook", "-i", self.folder / "inventory.ini", f"--ssh-common-args={ssh}", "-vvvv", "--diff"
        own = dict.fromkeys(("ANSIBLE_HOME", "ANSIBLE_SSH_CONTROL_PATH_DIR"), str(self.folder / "ansible"))
        environment = os.environ | own | {"ANSIBLE_NOCOLOR": "1"}
        done = run(*command, SITE, *options, env=environment, input="")
        self.output = done.stdout + done.stderr
        self.log += self.output
        (self.folder / "ansible.log").write_text(self.log)
        recap = re.findall(r"(?m)^(\S+) +: ok=\d+ +changed=(\d+) +unreachable=0 +failed=(\d+)", done.stdout)
        assert recap, self.output[-3000:]
        print(*options, *done.stdout.partition("PLAY RECAP")[2].splitlines()[1:], sep="\n", flush=True)
        changed, failed = ({row[0] for row in recap if int(row[column])} for column in (1, 2))
        assert bool(failed) == bool(done.returncode), self.output[-3000:]
        return changed, failed

    def assert_no_secret_was_logged(self, correlator):
        """Ansible's log has each command line that it runs, and the hosts' journals have those of sudo."""
        files = "cat /etc/stallscope/credentials/tokens/*; sed -n 2p /etc/stallscope/credentials/ca.key"
        secrets = correlator.output(f"sudo sh -c '{files}'").split()
        assert len(secrets) > 5
        secrets += [b64encode(f"{each}\n".encode()).decode() for each in secrets]
        secrets += correlator.output("sudo base64 -w0 /etc/stallscope/grafana/datasources/stallscope.yaml").split()
        logs = self.log + "".join(host.output("sudo journalctl") for host in self.hosts)
        assert not any(each in logs for each in secrets)
