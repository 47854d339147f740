"""A real Slurm on loopback: controller, accounting, slurmrestd, and nodes with emulated GPUs. It needs root."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.commands import eventually, free_port, need, output, run

NODES = {
    "gpu1": "gpu:h100:4",
    "gpu2": "gpu:h100:4",
    "cut1": "gpu:1g.10gb:4,gpu:3g.40gb:1",
    "thin1": "gpu:a100:2,shard:8",
}
LASTING = "touch began-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}; exec sleep 600"

SLURM_CONF = """\
ClusterName=rig
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=1
SlurmdParameters=config_overrides
MessageTimeout={patience_s}
ReturnToService=2
GresTypes=gpu,shard
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageTRES=gres/gpu,gres/gpu:h100,gres/gpu:1g.10gb,gres/gpu:3g.40gb,gres/shard
AccountingStorageHost=127.0.0.1
AccountingStoragePort={accounting_port}
AccountingStoragePass={folder}/munge.sock
{nodes}
PartitionName=train Nodes=gpu[1-2] Default=YES
PartitionName=small Nodes=cut1,thin1
"""
SLURMDBD_CONF = """\
AuthInfo=socket={folder}/munge.sock
DbdHost=localhost
DbdPort={accounting_port}
SlurmUser=root
PidFile={folder}/slurmdbd.pid
CommunicationParameters=NoInAddrAny
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database_port}
StorageUser=root
"""
GRES_CONF = """\
NodeName=gpu[1-2] Name=gpu Type=h100 File={folder}/dev/gpu[0-3]
NodeName=cut1 Name=gpu Type=1g.10gb File={folder}/dev/gpu[0-3]
NodeName=cut1 Name=gpu Type=3g.40gb File={folder}/dev/gpu4
NodeName=thin1 Name=gpu Type=a100 File={folder}/dev/gpu[0-1]
NodeName=thin1 Name=shard Count=8
"""


class Slurm:
    def __init__(self, folder):
        self.folder = folder
        self.conf = folder / "slurm.conf"
        self.hasty_conf = folder / "hasty.conf"
        """For clients that should soon notice a missing controller. Daemons that gave up so soon would lose jobs."""
        self.rest_socket = folder / "rest" / "socket"
        self.environment = os.environ | {"SLURM_CONF": str(self.conf), "SLURM_TIME_FORMAT": "%s"}
        self._daemons = {}

    def __call__(self, *command):
        return output(*command, env=self.environment, cwd=self.folder)

    def submit(self, *options, script=LASTING):
        return self("sbatch", "--parsable", "--output=/dev/null", *options, "--wrap", script).strip()

    def states(self, job):
        """One for each task or part that the controller remembers."""
        return self._ask("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}").stdout.split()

    def wait_for(self, job, *states):
        try:
            eventually(lambda: self.states(job) == list(states), patience_s=60)
        except AssertionError:
            log = (self.folder / "slurmctld.log").read_text()[-2000:]
            pytest.fail(f"never {states}:\n{self('scontrol', 'show', 'job', job)}\n{log}")

    def wait_until_begun(self, job, restarts=0):
        """A job is RUNNING before its node has it, and the node refuses to launch one that it was told to end."""
        self.wait_for(job, "RUNNING")
        eventually((self.folder / f"began-{job}-{restarts}").exists)

    def start(self, name, *command):
        with (self.folder / f"{name}.log").open("a") as log:
            self._daemons[name] = subprocess.Popen(
                list(map(str, command)), env=self.environment, cwd=self.folder, stdout=log, stderr=log
            )

    def stop(self, name, how=signal.SIGTERM):
        daemon = self._daemons.pop(name)
        daemon.send_signal(how)
        daemon.wait()

    def start_controller(self):
        self.start("slurmctld", "slurmctld", "-D")
        eventually(lambda: self._ask("scontrol", "ping").returncode == 0)

    def configure(self):
        host = socket.gethostname().partition(".")[0]
        nodes = "\n".join(
            f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()} CPUs=8 Gres={gres}"
            for node, gres in NODES.items()
        )
        self._ports = {f"{daemon}_port": free_port() for daemon in ("controller", "accounting", "database")}
        files = {"slurm": SLURM_CONF, "hasty": SLURM_CONF, "slurmdbd": SLURMDBD_CONF, "gres": GRES_CONF}
        for name, text in files.items():
            patience_s = 2 if name == "hasty" else 30
            filled = text.format(folder=self.folder, host=host, nodes=nodes, patience_s=patience_s, **self._ports)
            (self.folder / f"{name}.conf").write_text(filled)
        (self.folder / "slurmdbd.conf").chmod(0o600)
        for name in "state", "dev", "rest", *(f"spool-{node}" for node in NODES):
            (self.folder / name).mkdir()
        shutil.chown(self.folder / "rest", "nobody")
        for index in range(5):
            os.mknod(self.folder / f"dev/gpu{index}", stat.S_IFCHR | 0o666, os.makedev(1, 3))

    def boot(self):
        self("mungekey", "--create", "--keyfile=munge.key")
        files = (f"--{name}-file={self.folder}/munge.{name}" for name in ("key", "pid", "seed"))
        self.start("munged", "munged", "--foreground", "--force", f"--socket={self.folder}/munge.sock", *files)
        self._boot_accounting()
        self.start_controller()
        for node in NODES:
            self.start(node, "slurmd", "-D", "-N", node)
        rest = "-f", self.hasty_conf, "-a", "rest_auth/local", "-u", "nobody", f"unix:{self.rest_socket}"
        self.start("slurmrestd", "slurmrestd", *rest)
        eventually(lambda: self("sinfo", "--noheader", "--Node", "--format=%T").split() == ["idle"] * len(NODES))
        eventually(self.rest_socket.exists)

    def _boot_accounting(self):
        database = ["--no-defaults", f"--datadir={self.folder}/db", "--user=root", "--innodb-log-file-size=8M"]
        self("mariadb-install-db", *database, "--auth-root-authentication-method=normal", "--skip-test-db")
        address = ["--bind-address=127.0.0.1", f"--port={self._ports['database_port']}"]
        local = f"--socket={self.folder}/db.sock"
        self.start("mariadbd", "mariadbd", *database, *address, local, "--innodb-flush-log-at-trx-commit=0")
        eventually(lambda: self._ask("mariadb-admin", "--no-defaults", local, "ping").returncode == 0)
        self.start("slurmdbd", "slurmdbd", "-D")
        eventually(lambda: self._ask("sacctmgr", "--noheader", "list", "cluster").returncode == 0)

    def shut_down(self):
        """Jobs outlive their node's daemon, so they go first."""
        if "slurmctld" in self._daemons:
            self._ask("scancel", "--user=root")
            with suppress(AssertionError):
                eventually(lambda: not self._ask("squeue", "--noheader").stdout, patience_s=10)
        for name in list(self._daemons):
            self.stop(name, signal.SIGKILL)

    def _ask(self, *command):
        return run(*command, env=self.environment)


@contextmanager
def real_slurm():
    need("slurmctld", "slurmd", "slurmdbd", "slurmrestd", "munged", "mariadbd")
    if os.geteuid():
        pytest.skip("needs root")
    # Not pytest's folder: slurmrestd's user must be able to enter it, and a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="slurm") as folder:
        Path(folder).chmod(0o755)
        slurm = Slurm(Path(folder))
        try:
            slurm.configure()
            slurm.boot()
            yield slurm
        finally:
            slurm.shut_down()
