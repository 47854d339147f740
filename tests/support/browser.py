"""Headless Chromium, steered through its DevTools protocol."""

import asyncio
import itertools
import os
import signal
import subprocess
from contextlib import asynccontextmanager, contextmanager

import aiohttp

from tests.support.commands import eventually, need

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--remote-debugging-port=0",
]
PATIENCE_S = 90


@contextmanager
def chromium(profile):
    """Gives the address of its DevTools."""
    need("chromium")
    command = ["chromium", *FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            noted = profile / "DevToolsActivePort"
            port, _ = eventually(lambda: noted.exists() and noted.read_text().split())
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@asynccontextmanager
async def new_tab(devtools):
    async with aiohttp.ClientSession() as session:
        target = await (await session.put(f"{devtools}/json/new")).json()
        async with session.ws_connect(target["webSocketDebuggerUrl"], max_msg_size=0) as socket:
            tab = Tab(socket)
            for domain in ("Page", "Log", "Network"):
                await tab.call(f"{domain}.enable")
            yield tab
        await session.get(f"{devtools}/json/close/{target['id']}")


class Tab:
    def __init__(self, socket):
        self._socket = socket
        self._numbers = itertools.count(1)
        self._events = []

    @property
    def complaints(self):
        """Such as a breach of the Content-Security-Policy."""
        return [each["entry"]["text"] for each in self._seen("Log.entryAdded")]

    @property
    def fetched(self):
        urls = (each["request"]["url"] for each in self._seen("Network.requestWillBeSent"))
        return [url for url in urls if not url.startswith("data:")]

    async def open(self, url, width=1280):
        await self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )
        await self._loading(self.call("Page.navigate", url=str(url)))

    async def click(self, selector):
        await self._loading(self.value(f"document.querySelector({selector!r}).click()"))

    async def value(self, expression):
        result = await self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    async def texts(self, selector):
        return await self.value(f"[...document.querySelectorAll({selector!r})].map(each => each.innerText)")

    async def call(self, method, **params):
        await self._socket.send_json({"id": (number := next(self._numbers)), "method": method, "params": params})
        while (message := await self._next()).get("id") != number:
            pass
        return message["result"]

    async def _loading(self, step):
        loads = len(self._seen("Page.loadEventFired"))
        await step
        while len(self._seen("Page.loadEventFired")) == loads:
            await self._next()

    async def _next(self):
        self._events.append(message := await asyncio.wait_for(self._socket.receive_json(), PATIENCE_S))
        return message

    def _seen(self, method):
        return [each["params"] for each in self._events if each.get("method") == method]
