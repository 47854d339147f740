"""A real SNMP agent on loopback, and a management host that polls it."""

import asyncio
import os
import socket
import sys
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL

import pytest

from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources.facility.inventory import TargetInventory
from tests.collector.nodes import START, filled
from tests.support.commands import eventually, running

RESPONDER = Path(sys.executable).with_name("snmpsim-command-responder")
V3 = {"username": "rig-user", "auth_key": "auth-secret", "privacy_key": "privacy-secret"}
# A v3 discovery request, which every agent answers.
DISCOVERY = bytes.fromhex(
    "3038020103300e020101020300ffe30401040201030410300e0400020100020100040004000400301104000400a00b0201010201000201003000"
)


def udp_socket():
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("127.0.0.1", 0))
    return udp


@contextmanager
def snmpsim(data, cache):
    """Yield its address. The stem of each file in `data` is a v2c community and a v3 context."""
    if not RESPONDER.exists():
        pytest.skip("needs snmpsim")
    with udp_socket() as taken:
        host, port = taken.getsockname()
    flags = [f"--data-dir={data}", f"--cache-dir={cache}", f"--agent-udpv4-endpoint={host}:{port}"]
    flags += [f"--v3-user={V3['username']}", f"--v3-auth-key={V3['auth_key']}", f"--v3-priv-key={V3['privacy_key']}"]
    flags += ["--v3-auth-proto=SHA256", "--v3-priv-proto=AES", "--logging-method=null"]
    flags += ["--process-user=root", "--process-group=root"] * (os.getuid() == 0)
    with running(RESPONDER, *flags, stdout=DEVNULL, stderr=DEVNULL), udp_socket() as udp:
        udp.settimeout(0.2)

        def answers():
            udp.sendto(DISCOVERY, (host, port))
            try:
                return udp.recv(1500)
            except TimeoutError:
                return None

        eventually(answers)
        yield f"{host}:{port}"


def toml(values):
    return "".join(f"{key} = {value!r}\n" for key, value in values.items())


def inventory(folder, address, **targets):
    """Each target's keys, with its `secrets` put in a file. Its name is its community unless they are given."""
    text = ""
    for name, keys in targets.items():
        keys = {"name": name, "protocol": "snmp", "address": address, "credentials": f"{name}.secret"} | keys
        (folder / f"{name}.secret").write_text(toml(keys.pop("secrets", {"community": name})))
        text += "[[target]]\n" + toml(keys)
    (path := folder / "inventory.toml").write_text(text)
    return {"targets": {"inventory": str(path)}}


def pollers(options):
    probes = SourceRunners([TargetInventory], options)
    assert next(iter(probes)).read(LiveMachine(), START).health == ("ok", None)
    return list(probes)[1:]


async def poll(probe):
    return await probe.poll(probe.source, LiveMachine(), START)


def rows_of(folder, address, name, **keys):
    """A target's rows by table or kind, which must be the same from the first walk and from the GETs after it."""
    (probe,) = pollers(inventory(folder, address, **{name: keys}))

    async def twice():
        return await poll(probe), await poll(probe)

    first, second = asyncio.run(twice())
    assert (first.health, first.dropped_values) == (("ok", None), 0)
    assert first == second
    found = {}
    for row in first.rows:
        cells = filled(row)
        assert cells.pop("target", None) == name or cells.pop("switch") == name
        found.setdefault(cells.pop("kind", row.table), []).append(cells)
    return found
