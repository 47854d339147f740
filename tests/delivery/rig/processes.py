"""The agent's real spool and sender, and the real correlator, each in a process that may be killed."""

import asyncio
import ctypes
import logging
import multiprocessing
import os
import pkgutil
import signal
import sys
import traceback
import uuid
from itertools import count

import aiohttp

from stallscope_collector import wire
from stallscope_collector.clock import SharedClock
from stallscope_collector.sender import Sender
from stallscope_collector.spool import Spool
from stallscope_collector.tables.network import Tcp
from stallscope_correlator.app import server
from stallscope_correlator.app.server.main import serving

NODE = "n1"
BEGAN = 1_790_000_010
ROW_S = 60
"""Each row has a minute to itself, so that it can still be counted once only its roll-up is left."""
PAUSE_S = 0.01

_SERVICES = [module.name for module in pkgutil.iter_modules(server.__path__, f"{server.__name__}.")]
# Starting takes a fork instead of seconds of imports, which is what allows many kills.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["pytest", serving.__module__, *_SERVICES])


class Tally(ctypes.Structure):
    """In shared memory, where it outlives a kill."""

    _fields_ = tuple((name, ctypes.c_int64) for name in ("wanted", "begun", "spooled", "lost", "waiting", "now"))


def start(program, folder, *arguments):
    process = FORKS.Process(target=_run, args=(program, folder, *arguments), daemon=True)
    process.start()
    return process


def _run(program, folder, *arguments):
    logging.basicConfig(filename=folder / f"{program.__name__}.log", level=logging.INFO)
    asyncio.run(program(*arguments))


async def agent(url, folder, limit_bytes, tally):
    """Spools rows, one to a batch, until there are as many as wanted."""
    spool, boot, lost_before, sequences = Spool(folder, limit_bytes), uuid.uuid4().hex, tally.lost, count()
    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as tasks:
        clock = SharedClock(wall=lambda: tally.now, monotonic=lambda: tally.now)
        sender = Sender(session, url, spool, clock, sleep=lambda _: asyncio.sleep(5 * PAUSE_S))
        tasks.create_task(sender.run())
        while True:
            if (number := tally.begun) < tally.wanted:
                tally.begun, tally.now = number + 1, BEGAN + ROW_S * number
                rows = wire.pack([wire.Stamped(tally.now, Tcp(interval_ms=1000, retransmits=number))])
                await asyncio.to_thread(spool.add, wire.Batch(NODE, boot, next(sequences), rows))
                sender.spooled.set()
            with spool._lock:  # A batch that is lost leaves the spool before it is counted.
                tally.lost, tally.waiting = lost_before + spool.lost.total(), len(spool)
            tally.spooled = tally.begun
            await asyncio.sleep(PAUSE_S)


async def correlator(settings, tally, cycle_s, fate=None):
    """Its clock is the tally's. `fate` is the arguments of `_die_within`."""
    if fate:
        _die_within(*fate)
    async with serving(settings, lambda: tally.now, cycle_s):
        await asyncio.Event().wait()


def _die_within(module, steps):
    """Kill this process when the module has opened, renamed or removed so many files, and is about to again."""

    def watch(event, _):
        nonlocal steps
        if event in ("open", "os.rename", "os.remove"):
            callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe()))
            if module in callers and (steps := steps - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
