"""Installs the first release by hand, with the commands of its manual."""

UNPACK = """
sha256sum --check stallscope-{0}.tar.sha256 && tar -xf stallscope-{0}.tar
sudo stallscope-{0}/install.sh /opt/stallscope
sudo install -D -m 644 stallscope-{0}/systemd/stallscope.sysusers /etc/sysusers.d/stallscope.conf
sudo systemd-sysusers"""
CORRELATOR = """
sudo ln -sf /opt/stallscope/bin/stallscope /usr/bin/
sudo stallscope init /etc/stallscope --server head01.test --nodes 'gpu[01-02]'
sudo chgrp -R stallscope /etc/stallscope/credentials
sudo cp stallscope-correlator/systemd/stallscope.service /etc/systemd/system/
sudo systemctl enable --now stallscope
echo 'a password' | sudo stallscope sql-user ada --config /etc/stallscope/stallscope.toml"""
NODE = """
sudo chown stallscope-agent /etc/stallscope/token && sudo chmod 600 /etc/stallscope/token
sudo cp stallscope-agent/systemd/stallscope-agent.service /etc/systemd/system/
sudo systemctl enable --now stallscope-agent"""


def install(bundles, head, nodes):
    _unpack(bundles, "correlator", head)
    head.output(CORRELATOR.strip())
    for node in nodes:
        _unpack(bundles, "agent", node)
        files = {"stallscope.toml": "stallscope.toml", "ca.pem": "ca.pem", "token": f"credentials/tokens/{node.name}"}
        for name, source in files.items():
            text = head.output(f"sudo cat /etc/stallscope/{source}")
            node.output(f"sudo mkdir -p /etc/stallscope; sudo tee /etc/stallscope/{name} >/dev/null", input=text)
        node.output(NODE.strip())


def _unpack(bundles, kind, host):
    for path in bundles.glob(f"stallscope-{kind}.tar*"):
        with path.open("rb") as file:
            host.output(f"cat >{path.name}", stdin=file)
    host.output(UNPACK.format(kind).strip())
