"""Simulated clusters that report to a real correlator, a real Alertmanager, and somewhere for alerts to arrive."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import aiohttp
import msgspec
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from stallscope_collector import wire
from stallscope_correlator.common.records.wiring import SharedPart
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.records import records as records_of
from stallscope_correlator.store import records
from stallscope_correlator.store.writer import open_store
from tests.support import scenario
from tests.support.commands import free_port
from tests.support.simulated_runs import put_records

EXAMPLES = Path(__file__).parents[2] / "alerts"
SMALL_JOB = {"shape": "vision", "nodes": 1, "exchange": 0, "start_s": -1000, "local_data": False, "mount": 0}


def lately():
    """About an hour ago. It is always the same minute of an hour, so no story crosses into the next by chance."""
    return (int(time.time()) // 3600 - 1) * 3600 + 600


def cluster(jobs, faults, duration_s, began, seed=1):
    """`jobs` and `faults` are tables as in a scenario's file."""
    healthy = scenario.load_set("development")["healthy"]
    tables = {"job": jobs[0], "neighbours": jobs[1:], "filler": SMALL_JOB | {"mount": 2}, "fault": {}, "faults": faults}
    return replace(scenario.draw(msgspec.structs.replace(healthy, duration_s=duration_s, **tables), seed), began=began)


def store_records(folder, plan):
    """The simulator's racks need both their feeds, which is a true risk. These are rated so that either will do."""
    with open_store(folder) as store, store.change() as change:
        put_records(change, [plan])
        feeds = [each for each in records_of(plan, 0) if isinstance(each, SharedPart) and each.kind == "feed"]
        records.put(change, SharedPart, [msgspec.structs.replace(each, rated_w=60_000) for each in feeds])


def encoded(plan, seconds_each):
    """The end of each period, and the batches that agents then send."""
    for number, frames in enumerate(output.telemetry(plan, seconds_each), start=1):
        end = plan.began + min(number * seconds_each, plan.duration_s)
        yield end, [wire.encode(batch) for batch in output.batches(frames, "0" * 32, number)]


async def post(address, batches):
    async with aiohttp.ClientSession(headers={"Content-Type": wire.CONTENT_TYPE}, raise_for_status=True) as session:
        await asyncio.gather(*(session.post(f"http://{address}{wire.BATCHES_PATH}", data=each) for each in batches))


async def fetch(url):
    """None while there is no answer."""
    try:
        async with aiohttp.ClientSession(raise_for_status=True) as session, session.get(url) as reply:
            return await reply.text()
    except aiohttp.ClientError:
        return None


async def until(check, patience_s=240):
    """`eventually` for the event loop. `check` may return something to await."""
    give_up = time.monotonic() + patience_s
    while not (result := await found if asyncio.iscoroutine(found := check()) else found):
        assert time.monotonic() < give_up, f"{check} never held"
        await asyncio.sleep(0.2)
    return result


class Receiver:
    def __init__(self):
        self.url = None
        self.requests = []
        self.statuses = []
        """What the next requests are answered with. They are not kept."""

    def bodies(self, path):
        return [body for at, _, body in self.requests if at == path]

    async def take(self, request):
        if self.statuses:
            return web.Response(status=self.statuses.pop(0))
        self.requests.append((request.path, request.headers, await request.json()))
        return web.Response(text="ok")


@asynccontextmanager
async def receiving():
    receiver, app = Receiver(), web.Application()
    app.router.add_post("/{path:.*}", receiver.take)
    async with TestServer(app) as server:
        receiver.url = f"http://127.0.0.1:{server.port}"
        yield receiver


class Alertmanager:
    """With the example's routes, inhibit rules and templates. It is quicker, and all its receivers are at `url`."""

    def __init__(self, folder, url, host="127.0.0.1", port=None):
        self.url = f"http://{host}:{port or free_port()}"
        self._folder = folder
        self._process = None
        config = yaml.safe_load((EXAMPLES / "alertmanager.yml").read_text())
        config["templates"] = [str(EXAMPLES / name) for name in config["templates"]]
        _hurry(config["route"])
        config["receivers"] = [_on_loopback(each, url) for each in config["receivers"]]
        folder.mkdir(exist_ok=True)
        (folder / "alertmanager.yml").write_text(json.dumps(config))

    async def alerts(self):
        return json.loads(await fetch(f"{self.url}/api/v2/alerts") or "[]")

    async def start(self):
        self._process = await asyncio.create_subprocess_exec(
            "prometheus-alertmanager",
            f"--config.file={self._folder}/alertmanager.yml",
            f"--storage.path={self._folder}",
            f"--web.listen-address={self.url.removeprefix('http://')}",
            "--cluster.listen-address=",
            "--log.level=warn",
        )
        await until(lambda: fetch(f"{self.url}/-/ready"))

    async def stop(self):
        if self._process.returncode is None:
            self._process.terminate()
            await self._process.wait()

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()


def _hurry(route):
    route |= {"group_wait": "0s", "group_interval": "1s"}
    for each in route.get("routes", ()):
        _hurry(each)


def _on_loopback(receiver, url):
    chats = [
        {key: value for key, value in each.items() if key != "api_url_file"} | {"api_url": f"{url}/slack"}
        for each in receiver.get("slack_configs", ())
    ]
    path = "watchdog" if receiver["name"] == "watchdog" else "alerts"
    return {"name": receiver["name"], "webhook_configs": [{"url": f"{url}/{path}"}], "slack_configs": chats}
