"""Machines and the router between them, as network namespaces with no way out."""

import subprocess
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from tests.support.commands import need, output, running

REMOTE_ADDRESS = "192.0.2.10"
"""That of the second machine."""
SHORT_QUEUE = ("tbf", "rate", "40mbit", "burst", "16kb", "limit", "24kb")
LONG_QUEUE = ("tbf", "rate", "20mbit", "burst", "16kb", "limit", "8mb")
UNLIMITED = ("tbf", "rate", "100gbit", "burst", "8mb", "limit", "8mb")


class Namespace(NamedTuple):
    pid: int
    address: str | None = None

    @property
    def enter(self):
        # `ip netns exec` would mount a new /sys, without the cgroups.
        return "nsenter", f"--target={self.pid}", "--net"

    def ip(self, command):
        output(*self.enter, "ip", *command.split())

    @contextmanager
    def shaped(self, port, queue):
        output(*self.enter, "tc", "qdisc", "add", "dev", port, "root", *queue)
        try:
            yield
        finally:
            # Deleting a queue drops what is in it.
            output(*self.enter, "tc", "qdisc", "change", "dev", port, "root", *UNLIMITED)


class Network(NamedTuple):
    node: Namespace
    router: Namespace
    remote: Namespace

    def congested(self):
        return self.router.shaped("remote", SHORT_QUEUE)


@contextmanager
def routed_network():
    with star("node", "remote") as (router, node, remote):
        yield Network(node, router, remote)


@contextmanager
def star(*names):
    """Give a router, and a machine for each name. The router's port to a machine has that machine's name."""
    need("unshare", "nsenter", "ip", "tc")
    with ExitStack() as stack:
        router, *machines = (stack.enter_context(_namespace()) for _ in range(len(names) + 1))
        output(*router.enter, "tee", "/proc/sys/net/ipv4/ip_forward", input="1")
        yield router, *(_connect(machine, n, router, names[n]) for n, machine in enumerate(machines))


@contextmanager
def _namespace():
    """It has no name, so it ends with its last process, even if the tests are killed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running("unshare", "--net", "sh", "-c", "echo inside && exec cat", **pipes) as holder:
        assert holder.stdout.readline(), "no network namespace could be made"
        yield Namespace(holder.pid)


def _connect(machine, number, router, port):
    gateway, address = f"192.0.2.{number * 8 + 1}", f"192.0.2.{number * 8 + 2}"
    router.ip(f"link add {port} type veth peer name fabric0 netns {machine.pid}")
    router.ip(f"address add {gateway}/29 dev {port}")
    router.ip(f"link set {port} up")
    machine.ip(f"address add {address}/29 dev fabric0")
    machine.ip("link set fabric0 up")
    machine.ip("link set lo up")
    machine.ip(f"route add default via {gateway}")
    return machine._replace(address=address)
