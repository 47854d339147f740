"""Runs the agent and node_exporter side by side. It needs mount and network namespaces of its own."""

import asyncio
import os
import re
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
from aiohttp import web

from stallscope_collector.address import Address
from stallscope_collector.service import listening
from tests.benchmarks._agent.node import node
from tests.benchmarks._agent.receiver import Receiver
from tests.support.commands import AGENT, free_port, output, running

SETTLING_S, MEASURED_S, DELIVERY_S = 10, int(os.environ.get("MEASURED_S", "180")), 6
MOST_MB = 60
EXPORTER = "prometheus-node-exporter"
SHARED_SUBJECTS = (
    *("cpu", "meminfo", "vmstat", "pressure", "diskstats"),
    *("filesystem", "mountstats", "netdev", "netstat", "infiniband"),
)
PEERS = {
    "node_exporter": ("--no-collector.systemd",),  # Debian turns it on, and upstream does not.
    "node_exporter, cut down": ("--collector.disable-defaults", *(f"--collector.{name}" for name in SHARED_SUBJECTS)),
}


async def race(server):
    receiver, ports = Receiver(), {name: free_port() for name in PEERS}
    async with AsyncExitStack() as stack:
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", receiver.handle)
        correlator = await stack.enter_async_context(listening(app, Address("127.0.0.1", 0)))
        commands = {name: exporter_command(ports[name], flags) for name, flags in PEERS.items()}
        commands["agent"] = agent_command(server.folder, correlator)
        log = stack.enter_context((server.folder / "log").open("w"))
        pids = {
            name: stack.enter_context(running(*server.inside(), *command, env=server.environment, stderr=log)).pid
            for name, command in commands.items()
        }
        # Compressing its pages would cost node_exporter more.
        session = await stack.enter_async_context(aiohttp.ClientSession(headers={"Accept-Encoding": "identity"}))

        stack.callback(asyncio.create_task(keep_moving(server)).cancel)
        await asyncio.sleep(SETTLING_S)
        first, before = int(time.time()) + 1, {name: cpu_ms(pid) for name, pid in pids.items()}
        pages = await asyncio.gather(*(scrape_each_second(session, port) for port in ports.values()))
        costs = {name: ((cpu_ms(pid) - before[name]) / MEASURED_S, peak_mb(pid)) for name, pid in pids.items()}
        await asyncio.sleep(DELIVERY_S)
    return report(costs, dict(zip(PEERS, pages, strict=True)), receiver, range(first, first + MEASURED_S))


def exporter_command(port, flags):
    return EXPORTER, f"--web.listen-address=127.0.0.1:{port}", "--no-collector.netdev.netlink", *flags


def agent_command(folder, correlator):
    (folder / "agent.toml").write_text(f'[agent.sources.progress]\nfolder = "{folder}/progress"\n')
    flags = f"--config={folder}/agent.toml", f"--spool={folder}/spool", f"--correlator=http://{correlator}"
    return AGENT, "run", "--listen=127.0.0.1:0", *flags


async def keep_moving(server):
    """Between the agent's samples, which it takes as each second begins."""
    while True:
        await asyncio.sleep(1 - (time.time() - 0.4) % 1)
        server.advance()


async def scrape_each_second(session, port):
    """Return the last page."""
    began = time.monotonic()
    for second in range(1, MEASURED_S + 1):
        async with session.get(f"http://127.0.0.1:{port}/metrics", raise_for_status=True) as reply:
            page = await reply.text()
        await asyncio.sleep(began + second - time.monotonic())
    return page


def report(costs, pages, receiver, ticks):
    print(output(EXPORTER, "--version").splitlines()[0])
    for name, page in pages.items():
        collectors = re.findall(r'^node_scrape_collector_success\{collector="(\w+)"\} 1', page, re.MULTILINE)
        print(f"{name}: {len(re.findall(r'(?m)^[a-z]', page))} series from {', '.join(collectors)}")
    for status in ("ok", "limited", "absent"):
        sources = {source.partition("/")[0] for source, each in receiver.statuses().items() if each == status}
        print(f"agent's sources that are {status}: {', '.join(sorted(sources))}")
    shortfalls = list(receiver.shortfalls(ticks))
    print("; ".join(shortfalls) or f"every device has a row for each of {len(ticks)} seconds")
    for name, (ms, mb) in costs.items():
        print(f"{name:24} {ms:5.1f} ms of CPU a second, {mb:.0f} MB at most")
    (agent_ms, agent_mb), (peer_ms, _) = costs["agent"], costs["node_exporter"]
    print(f"the agent takes {agent_ms / peer_ms:.2f} of node_exporter's CPU, and {agent_mb:.0f} MB")
    return not shortfalls and agent_ms <= peer_ms and agent_mb < MOST_MB


def cpu_ms(pid):
    """With that of the programs that it ran."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) * 1000 / os.sysconf("SC_CLK_TCK")


def peak_mb(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 10**6


if __name__ == "__main__":
    output("ip", "link", "set", "lo", "up")
    with TemporaryDirectory() as name, node(Path(name)) as server:
        sys.exit(not asyncio.run(race(server)))
