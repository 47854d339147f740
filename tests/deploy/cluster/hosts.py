"""Debian hosts with their own systemd and sshd, as containers on a bridge that leads nowhere else."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.commands import eventually, output, run

PACKAGES = "systemd,systemd-sysv,dbus,python3,python3-venv,openssh-server,sudo,iproute2,procps,curl"
NAMESPACES = "unshare", "--mount", "--net"
"""The caller must run under this, so that the mounts and the bridge below are not the machine's."""
CGROUPS = Path("/sys/fs/cgroup")


class Host:
    def __init__(self, name, number, folder):
        self.name, self.address, self.root = name, f"10.97.0.{number}", folder / name / "root"
        self.ssh_options = [
            *("-F/dev/null", f"-i{folder}/key", f"-oUserKnownHostsFile={folder}/known_hosts"),
            *("-oStrictHostKeyChecking=accept-new", "-oBatchMode=yes", "-oLogLevel=ERROR"),
        ]

    def run(self, script, **options):
        """As a user who may use sudo."""
        return run("ssh", *self.ssh_options, f"admin@{self.address}", f"set -e; {script}", **options)

    def output(self, script, **options):
        done = self.run(script, **options)
        assert done.returncode == 0, f"{self.name}: {script}\n{done.stdout}{done.stderr}"
        return done.stdout


def make_image(image):
    if not image.exists():
        output("debootstrap", "--variant=minbase", f"--include={PACKAGES}", "bookworm", image)


@contextmanager
def booted(image, folder, names):
    """Each host writes to its own overlay on the image."""
    hosts = [Host(name, number, folder) for number, name in enumerate(names, start=2)]
    output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    with ExitStack() as stack:
        for kind, place in ("tmpfs", "/run"), ("cgroup2", CGROUPS):
            output("mount", "-t", kind, kind, place)
            stack.callback(output, "umount", "--lazy", place)
        bridge = "link add lab type bridge\naddress add 10.97.0.1/24 dev lab\nlink set lab up\nlink set lo up"
        output("ip", "-batch", "-", input=bridge)
        stack.callback(output, "ip", "link", "delete", "lab")
        for host in hosts:
            stack.enter_context(_running(host, image, folder, hosts))
        for host in hosts:
            eventually(lambda host=host: host.run("true").returncode == 0)
        yield hosts


@contextmanager
def _running(host, image, folder, hosts):
    upper, work = (host.root.with_name(name) for name in ("upper", "work"))
    cgroup = CGROUPS / f"stallscope-test-{os.getpid()}-{host.name}"
    for path in host.root, upper, work, cgroup:
        path.mkdir(parents=True)
    output("mount", "-t", "overlay", "overlay", f"-olowerdir={image},upperdir={upper},workdir={work}", host.root)
    _configure(host, folder, hosts)
    nspawn = [
        *("systemd-nspawn", "--boot", f"--directory={host.root}", f"--machine={host.name}", "--network-bridge=lab"),
        *("--register=no", "--keep-unit", "--link-journal=no", "--resolv-conf=off", "--console=read-only"),
        "--capability=CAP_SYSLOG",
        "--system-call-filter=landlock_create_ruleset landlock_add_rule landlock_restrict_self",
    ]
    with host.root.with_name("console.log").open("w") as log:
        in_cgroup = "sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "sh"
        process = subprocess.Popen([*in_cgroup, *nspawn], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(120)
        output("umount", host.root)
        for path, _, _ in os.walk(cgroup, topdown=False):
            Path(path).rmdir()


def _configure(host, folder, hosts):
    files = {
        "hostname": host.name,
        "hosts": "127.0.0.1 localhost" + "".join(f"\n{each.address} {each.name}.test {each.name}" for each in hosts),
        "systemd/network/10-lab.network": f"[Match]\nName=host0\n[Network]\nAddress={host.address}/24",
        "sudoers.d/admin": "admin ALL=(ALL) NOPASSWD: ALL",
    }
    for name, text in files.items():
        (host.root / "etc" / name).write_text(f"{text}\n")
    output("chroot", host.root, "useradd", "--create-home", "--password=*", "--shell=/bin/bash", "admin")
    output("chroot", host.root, "systemctl", "enable", "systemd-networkd")
    (host.root / "home/admin/.ssh").mkdir()
    shutil.copy(folder / "key.pub", host.root / "home/admin/.ssh/authorized_keys")
