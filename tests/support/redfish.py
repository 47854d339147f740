"""A Redfish service over real TLS on loopback, constructed documents for it, and a management host that polls."""

import asyncio
import secrets
import ssl
from contextlib import asynccontextmanager

import trustme
from aiohttp import web

from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources.facility.inventory import TargetInventory
from tests.collector.nodes import START, filled

V1 = "/redfish/v1"
SESSIONS = f"{V1}/SessionService/Sessions"
USERNAME, PASSWORD = "watcher7", "hunter2-π"
AUTHORITY = trustme.CA()
OK = {"Status": {"State": "Enabled", "Health": "OK"}}


def to(path):
    return {"@odata.id": V1 + path}


def collection(path, *names):
    return {path: {"Members": [to(f"{path}/{name}") for name in names]}}


def service(documents):
    """Paths are given from the service's root."""
    return {V1 + path: to(path) | body for path, body in documents.items()}


def server(watts=614, supplies=2, fans=2, log=()):
    """An old-model server, whose first chassis is only a backplane."""
    supply = {"Name": "PSU", "PowerInputWatts": 303.4, "LastPowerOutputWatts": 273, "PowerCapacityWatts": 2400} | OK
    return service(
        {
            "": {"Chassis": to("/Chassis"), "Systems": to("/Systems")},
            **collection("/Chassis", "Backplane", "1"),
            "/Chassis/Backplane": {"ChassisType": "Enclosure", "Power": to("/Chassis/Backplane/Power")},
            "/Chassis/Backplane/Power": {"PowerControl": [{"PowerConsumedWatts": 9}]},
            "/Chassis/1": {
                "ChassisType": "RackMount",
                "Links": {"ComputerSystems": [to("/Systems/1")]},
                "Power": to("/Chassis/1/Power"),
                "Thermal": to("/Chassis/1/Thermal"),
            },
            "/Chassis/1/Power": {
                "PowerControl": [{"PowerConsumedWatts": watts}, {"PowerConsumedWatts": 200}],
                "PowerSupplies": [dict(supply) for _ in range(supplies)],
                "Redundancy": [dict(OK)],
            },
            "/Chassis/1/Thermal": {
                "Temperatures": [
                    {"Name": "GPU Inlet Temp", "ReadingCelsius": 34} | OK,
                    {"Name": "Ambient", "ReadingCelsius": 99, "Status": {"State": "Absent"}},
                    {"Name": "Inlet Temp", "ReadingCelsius": 21.5} | OK,
                ],
                "Fans": [{"Name": f"Fan {n}", "Reading": 5000 + n, "ReadingUnits": "RPM"} | OK for n in range(fans)],
            },
            **collection("/Systems", "1"),
            "/Systems/1": {"LogServices": to("/Systems/1/LogServices")},
            **collection("/Systems/1/LogServices", "PostCodes", "SEL"),
            "/Systems/1/LogServices/SEL": {"Entries": to("/Systems/1/LogServices/SEL/Entries")},
            "/Systems/1/LogServices/SEL/Entries": {"Members": list(log)},
        }
    )


def pdu():
    unit = "/PowerEquipment/RackPDUs/1"
    lines = {f"Line{n}": {"Reading": 10 + n, "DataSourceUri": f"{V1}/Sensors/Line"} for n in (1, 2, 3)}
    branch = {"RatedCurrentAmps": 16, "BreakerState": "Normal", "CurrentAmps": {"Reading": 5.19}} | OK
    return service(
        {
            "": {"PowerEquipment": to("/PowerEquipment")},
            "/PowerEquipment": {"RackPDUs": to("/PowerEquipment/RackPDUs")},
            **collection("/PowerEquipment/RackPDUs", "1"),
            unit: {name: to(f"{unit}/{name}") for name in ("Mains", "Branches", "Metrics")},
            f"{unit}/Metrics": {"PowerWatts": {"Reading": 6438}, "HumidityPercent": {"Reading": 40}},
            **collection(f"{unit}/Mains", "AC"),
            f"{unit}/Mains/AC": {"RatedCurrentAmps": 32, "PolyPhaseCurrentAmps": lines | {"Neutral": {"Reading": 1}}},
            "/Sensors/Line": {"Thresholds": {"UpperCaution": {"Reading": 25.6}, "UpperCritical": {"Reading": 30}}},
            **collection(f"{unit}/Branches", "A", "B"),
            f"{unit}/Branches/A": branch,
            f"{unit}/Branches/B": branch | {"BreakerState": "Tripped", "CurrentAmps": {"Reading": 0}},
        }
    )


class Device:
    def __init__(self, documents, *, page=50, most_sessions=8):
        self.documents = documents
        self.page = page
        self.most_sessions = most_sessions
        self.sessions = {}
        self.tokens = []
        self.requests = []
        self.replies = {}
        """Functions that answer in place of a path's document."""
        self.holding = None
        """The requests of this method wait for `release`."""
        self.held, self.release = asyncio.Event(), asyncio.Event()
        self.at_once = self.most_at_once = 0

    async def handle(self, request):
        self.requests.append((request.method, request.path_qs))
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            if request.method == self.holding:
                self.held.set()
                await self.release.wait()
            return await self._answer(request)
        finally:
            self.at_once -= 1

    async def _answer(self, request):
        if request.path in self.replies:
            return self.replies[request.path](request)
        if request.method == "POST" and request.path == SESSIONS:
            return self._log_in(await request.json())
        token = request.headers.get("X-Auth-Token")
        if token not in self.sessions:
            return web.Response(status=401)
        if request.method == "DELETE" and request.path == self.sessions[token]:
            del self.sessions[token]
            return web.Response(status=204)
        if request.method != "GET" or request.path not in self.documents:
            return web.Response(status=404)
        return web.json_response(self._paged(request, self.documents[request.path]))

    def _log_in(self, login):
        if login != {"UserName": USERNAME, "Password": PASSWORD}:
            return web.Response(status=401)
        if len(self.sessions) >= self.most_sessions:
            return web.json_response({"error": {"MessageId": "IDRAC.2.8.RAC0218"}}, status=503)
        self.tokens.append(token := secrets.token_hex())
        self.sessions[token] = path = f"{SESSIONS}/{len(self.tokens)}"
        return web.Response(status=201, headers={"X-Auth-Token": token, "Location": f"https://localhost{path}"})

    def _paged(self, request, document):
        if not isinstance(members := document.get("Members"), list):
            return document
        end = (start := int(request.query.get("$skip", 0))) + self.page
        more = {"Members@odata.nextLink": f"{request.path}?$skip={end}"} if end < len(members) else {}
        return document | {"Members": members[start:end], "Members@odata.count": len(members)} | more


def prepare(folder):
    """Write `ca.pem` and `login.toml`, and return the servers' side of TLS."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    AUTHORITY.issue_cert("127.0.0.1").configure_cert(context)
    AUTHORITY.cert_pem.write_to_path(folder / "ca.pem")
    (folder / "login.toml").write_text(f'username = "{USERNAME}"\npassword = "{PASSWORD}"\n')
    return context


@asynccontextmanager
async def serving(device, context):
    runner = web.ServerRunner(web.Server(device.handle, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
        yield f"127.0.0.1:{runner.addresses[0][1]}"
    finally:
        device.release.set()
        await runner.cleanup()


def entry(name, address, protocol="redfish", keys='ca_file = "ca.pem"'):
    common = f'name = "{name}"\nprotocol = "{protocol}"\naddress = "{address}"\ncredentials = "login.toml"'
    return f"[[target]]\n{common}\n{keys}\n"


class Polled:
    """The one target of an inventory, polled on the live machine at ticks of the test's choosing."""

    def __init__(self, folder, inventory, bookmarks=None):
        (folder / "targets.toml").write_text(inventory)
        probes = SourceRunners([TargetInventory], {"targets": {"inventory": str(folder / "targets.toml")}}, bookmarks)
        assert next(iter(probes)).read(LiveMachine(), START).health == ("ok", None)
        _, self.probe = probes
        self.tick = START

    async def poll(self, after_s=0):
        self.tick += after_s
        outcome = await self.probe.poll(self.probe.source, LiveMachine(), self.tick)
        self.rows, self.health, self.dropped = outcome.rows, outcome.health, outcome.dropped_values
        return self

    def table(self, name):
        """The last poll's rows, without their nulls and their target."""
        rows = [filled(row) for row in self.rows if row.table == name]
        return [{column: value for column, value in row.items() if column != "target"} for row in rows]


@asynccontextmanager
async def polling(folder, device, keys="", bookmarks=None):
    async with serving(device, prepare(folder)) as address:
        polled = Polled(folder, entry("bmc", address, keys=f'ca_file = "ca.pem"\n{keys}'), bookmarks)
        try:
            yield polled
        finally:
            await polled.probe.source.close()
