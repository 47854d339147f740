"""The kernel's own answers, beside those of `ethtool` and `ss`, in a network namespace of the test's own."""

import json
import re
import sys

import pytest

from tests.support.commands import need, output, run

PRELUDE = """
import json, re, socket, subprocess, time
import msgspec
from stallscope_collector.machine import ethtool, tcp_info
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.machine.recorder import RecordingMachine

machine = RecordingMachine(LiveMachine())
def shell(command):
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout
def report(*values):
    print(msgspec.json.encode([*values, machine.take().answers]).decode())
"""
STATISTICS = """
shell("ip link add name near numrxqueues 3 type veth peer name far")
try:
    ethtool.statistics(machine, "lo", re.compile(".*"))
except OSError as error:
    refusal = error.strerror
everything = ethtool.statistics(LiveMachine(), "near", re.compile(".*"))
ethtool.statistics(machine, "near", re.compile("peer_ifindex|rx_queue"))
report(everything, shell("ethtool -S near"), refusal)
"""
ROUND_TRIPS = """
shell("ip link set lo up; ip address add 192.0.2.1/32 dev lo; ip address add 192.0.2.2/32 dev lo")
server = socket.create_server(({server!r}, 0), family=socket.AF_INET6 if ":" in {server!r} else socket.AF_INET)
client = socket.create_connection(server.getsockname()[:2], source_address=({client!r}, 0))
accepted, _ = server.accept()
for _ in range(20):
    client.send(b"?"), accepted.recv(1), accepted.send(b"!"), client.recv(1)
while "unacked" in (listed := shell("ss -tin")):
    time.sleep(0.05)
time.sleep(0.1)
report(tcp_info.active(LiveMachine(), 20), listed, tcp_info.active(machine, 600_000))
"""


def isolated(script, *programs):
    need("unshare", "ip", *programs)
    if run("unshare", "-rn", "true").returncode:
        pytest.skip("needs network namespaces")
    return json.loads(output("unshare", "-rn", sys.executable, "-c", PRELUDE + script))


def test_statistics_are_those_of_ethtool_and_only_the_wanted_are_recorded():
    ours, printed, refusal, recorded = isolated(STATISTICS, "ethtool")
    assert ours == {name: int(value) for name, value in re.findall(r"(\S+): (\d+)", printed)}
    assert ours["peer_ifindex"] > 0
    assert recorded == {"ethtool": {"near": {"peer_ifindex": ours["peer_ifindex"]}}}
    assert refusal == "Operation not supported"


@pytest.mark.parametrize(
    ("client", "server", "local"),
    [
        ("127.0.0.2", "127.0.0.1", True),
        ("::1", "::1", True),
        ("192.0.2.1", "192.0.2.1", True),
        ("192.0.2.1", "192.0.2.2", False),
    ],
)
def test_round_trips_are_those_of_ss_and_no_address_is_recorded(client, server, local):
    lately, printed, ours, recorded = isolated(ROUND_TRIPS.format(client=client, server=server), "ss")
    theirs = re.findall(r" rtt:([\d.]+)/.* minrtt:([\d.]+)", printed)
    assert len(ours) == 2
    assert sorted(ours) == sorted([round(float(rtt) * 1000), round(float(best) * 1000), local] for rtt, best in theirs)
    assert lately == []
    assert recorded == {"round_trips": {"tcp": ours}}
