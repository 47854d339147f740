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
from tests.benchmarks._agent import subjects
from tests.benchmarks._agent.node import node
from tests.benchmarks._agent.receiver import SHARED_EACH_SECOND, Receiver
from tests.support.commands import AGENT, free_port, output, running

SETTLING_S, MEASURED_S, DELIVERY_S = 10, int(os.environ.get("MEASURED_S", "180")), 6
MOST_MB = 60
EXPORTER = "prometheus-node-exporter"
WHOLE_AGENT, SAME_AGENT = "agent, all sources", "agent, same subjects"
SAME_EXPORTER = "node_exporter, same subjects"


async def race(server):
    configurations = {
        WHOLE_AGENT: f'[agent.sources.progress]\nfolder = "{server.folder}/progress"\n',
        SAME_AGENT: subjects.other_sources_disabled(),
    }
    receivers, port = {name: Receiver() for name in configurations}, free_port()
    async with AsyncExitStack() as stack:
        listen = f"--web.listen-address=127.0.0.1:{port}"
        commands = {SAME_EXPORTER: (EXPORTER, listen, "--no-collector.netdev.netlink", *subjects.EXPORTER_FLAGS)}
        for number, (name, configuration) in enumerate(configurations.items()):
            app = web.Application()
            app.router.add_route("*", "/{path:.*}", receivers[name].handle)
            correlator = await stack.enter_async_context(listening(app, Address("127.0.0.1", 0)))
            commands[name] = agent_command(server.folder / f"agent{number}", configuration, correlator)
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
        page = await scrape_each_second(session, port)
        costs = {name: ((cpu_ms(pid) - before[name]) / MEASURED_S, peak_mb(pid)) for name, pid in pids.items()}
        await asyncio.sleep(DELIVERY_S)
    return report(costs, page, receivers, range(first, first + MEASURED_S))


def agent_command(folder, configuration, correlator):
    folder.mkdir()
    (folder / "agent.toml").write_text(configuration)
    flags = f"--config={folder}/agent.toml", f"--spool={folder}/spool", f"--correlator=http://{correlator}"
    return AGENT, "run", "--listen=127.0.0.1:0", *flags


async def keep_moving(server):
    """Between the agent's samples, which it takes as each second begins."""
    while True:
        await asyncio.sleep(1 - (time.time() - 0.4) % 1)
        server.advance()


async def scrape_each_second(session, port):
    """Return the first page, which has every collector."""
    began, url, first_page = time.monotonic(), f"http://127.0.0.1:{port}/metrics", None
    for second in range(MEASURED_S):
        async with session.get(url, params=subjects.collectors_due(second), raise_for_status=True) as reply:
            page = await reply.text()
        first_page = first_page or page
        await asyncio.sleep(began + second + 1 - time.monotonic())
    return first_page


def report(costs, page, receivers, ticks):
    print(output(EXPORTER, "--version").splitlines()[0])
    collectors = re.findall(r'^node_scrape_collector_success\{collector="(\w+)"\} 1', page, re.MULTILINE)
    print(f"{SAME_EXPORTER}: {len(re.findall(r'(?m)^[a-z]', page))} series from {', '.join(collectors)}")
    for name, receiver in receivers.items():
        sources = {source.partition("/")[0] for source, status in receiver.statuses().items() if status != "absent"}
        print(f"{name}: {', '.join(sorted(sources))}")
    shortfalls = [
        *receivers[WHOLE_AGENT].shortfalls(ticks),
        *receivers[SAME_AGENT].missing_rows(ticks, SHARED_EACH_SECOND),
        *(f"node_exporter's {name} failed" for name in subjects.SHARED if name not in collectors),
    ]
    print("; ".join(shortfalls) or f"every device has a row for each of {len(ticks)} seconds")
    for name, (ms, mb) in costs.items():
        print(f"{name:30} {ms:5.1f} ms of CPU a second, {mb:.0f} MB at most")
    (whole_ms, whole_mb), (same_ms, _), (peer_ms, _) = map(costs.get, (WHOLE_AGENT, SAME_AGENT, SAME_EXPORTER))
    print(
        f"on the same subjects the agent takes {same_ms / peer_ms:.2f} of node_exporter's CPU; "
        f"with all sources {whole_ms / peer_ms:.2f}, and {whole_mb:.0f} MB"
    )
    return not shortfalls and whole_ms <= peer_ms and whole_mb < MOST_MB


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
