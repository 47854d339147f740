"""Polls one BMC through ipmitool or FreeIPMI, with commands that only read."""

import errno
import re
import zlib
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from stallscope_collector.machine import Machine, commands, poller_files
from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.sources import AsyncReadings, Interval, SharedState, SourceError, Unparsable, Unreadable
from stallscope_collector.sources.facility import bmc
from stallscope_collector.sources.facility.ipmi import freeipmi, log, sensors
from stallscope_collector.sources.facility.target import (
    Login,
    LoginRefusedError,
    Target,
    TargetPoller,
    read_credentials,
)
from stallscope_collector.tables.facility import NodePower

KIND = "ipmi"
TRY_DCMI_AGAIN_S = 3600

_ADDRESS = re.compile(r"(?:(?P<name>\w[\w.-]*)|\[(?P<ipv6>[0-9a-fA-F:]+)\])(?::(?P<port>\d{1,5}))?", re.ASCII)
_NO_SESSION = re.compile(
    r"Unable to establish|Authentication type \S+ not supported|(username|password|k_g) invalid|Config File Error"
    r"|(connection|verification) timeout|(type|suite id|2\.0) unavailable|privilege level cannot be obtained"
)
_DCMI_POWER = re.compile(r"(?:Instantaneous power reading|Current Power +): +(\d{1,5}) Watts", re.ASCII)
_DCMI_ACTIVE = re.compile(r"Power reading state is: +activated|Power Measurement +: Active")
_FORBIDDEN = re.compile(r"failed because: Insufficient privilege|privilege level insufficient")


class IpmiTarget(Target, frozen=True, kw_only=True):
    credentials: Path
    period_s: Annotated[int, msgspec.Meta(ge=2, le=86_400)] = 30
    """Listing its sensors takes a BMC seconds."""
    program: Literal["ipmitool", "freeipmi"] = "ipmitool"
    cipher_suite: Annotated[int, msgspec.Meta(ge=1, le=17)] | None = None
    privilege: Literal["user", "operator", "administrator"] = "user"
    power_sensor: str | None = None
    inlet_sensor: str | None = None
    event_log: bool = True

    def __post_init__(self) -> None:
        if not (found := _ADDRESS.fullmatch(self.address)) or not 0 < int(found["port"] or 623) < 2**16:
            raise ValueError("`address` must be HOST or HOST:PORT, with an IPv6 address in square brackets")


class Ipmi(TargetPoller[IpmiTarget]):
    protocol = "ipmi"
    Keys = IpmiTarget

    def __init__(self, findings: SharedState, target: IpmiTarget) -> None:
        super().__init__(findings, target)
        self._parse_sensors = freeipmi.parse_sensors if target.program == "freeipmi" else sensors.parse
        self._parse_log = freeipmi.parse_log if target.program == "freeipmi" else log.parse
        self._log = bmc.EventLog(findings, self.name, target.name)
        self._log_due = Interval(bmc.LOG_PERIOD_S, zlib.crc32(self.name.encode()))
        self._log_state: str | None = None
        self._log_problems: list[Unreadable] = []
        self._has_dcmi = self._dcmi_forbidden = False
        self._try_dcmi = Interval(TRY_DCMI_AGAIN_S)

    async def read(self, machine: Machine, tick: int) -> AsyncReadings:
        target, listing = self.target, await self._run(machine, "sdr elist")
        found, damaged = self._parse_sensors(listing.stdout)
        row = NodePower(
            target=target.name,
            host=target.host,
            power_w=sensors.power_w(found, target.power_sensor),
            inlet_deci_c=sensors.inlet_deci_c(found, target.inlet_sensor),
            redundant=sensors.redundant(found),
        )
        yield Unparsable(damaged)
        for part in (*sensors.supplies(found, target), *sensors.fans(found, target), *sensors.drives(found, target)):
            yield part
        if not target.power_sensor:
            row.power_w = await self._dcmi_power(machine, tick) or row.power_w
        if not (found or row.power_w):
            raise SourceError(f"it lists no sensors ({_error_text(listing)}): try a higher `privilege`")
        yield row
        for unreadable in bmc.unmeasured(row):
            yield unreadable
        if self._dcmi_forbidden and not row.power_w:
            yield Unreadable("its DCMI power meter: try a higher `privilege`")
        if target.event_log and self._log_due.due(tick):
            async for event in self._events(machine, tick):
                yield event
        for problem in self._log_problems:
            yield problem

    async def _dcmi_power(self, machine: Machine, tick: int) -> int | None:
        if not (self._try_dcmi.due(tick) or self._has_dcmi):
            return None
        output = await self._run(machine, "dcmi power reading")
        power = _DCMI_POWER.search(output.stdout)
        self._has_dcmi |= bool(power)
        self._dcmi_forbidden = bool(_FORBIDDEN.search(output.stderr))
        return int(power[1]) if power and _DCMI_ACTIVE.search(output.stdout) else None

    async def _events(self, machine: Machine, tick: int) -> AsyncReadings:
        """Even the newest entries need a walk through the whole log, so it is read only when its summary changes."""
        entries, summary = list[bmc.LogEntry](), await self._run(machine, "sel info")
        if summary.status or summary.stdout != self._log_state:
            listing = await self._run(machine, f"sel elist last {bmc.NEWEST_ENTRIES}")
            entries, damaged = self._parse_log(listing.stdout)
            yield Unparsable(damaged)
            if listing.status and not entries and "no entries" not in listing.stderr:
                self._log_problems = [Unreadable(f"the event log ({_error_text(listing)}): try a higher `privilege`")]
                return
        self._log_state, self._log_problems = summary.stdout, []
        for event in self._log.new_events(entries, tick):
            yield event

    async def _run(self, machine: Machine, request: str) -> commands.Output:
        try:
            key = f"{self.target.name} {request}"
            output = await machine.consult_async(KIND, key, commands.Output, lambda: _ask(self.target, request))
        except OSError as error:
            raise SourceError(error.strerror) from None
        if _NO_SESSION.search(output.stderr) and not output.stdout.strip():
            # A wrong password and a dead BMC look the same, and repeating the first locks the account.
            raise LoginRefusedError(
                f"{_error_text(output)}: check `address`, `credentials`, `cipher_suite` and IPMI over LAN"
            )
        return output


async def _ask(target: IpmiTarget, request: str) -> commands.Output:
    """ipmitool takes the user's name only on its command line, so that stays out of recordings."""
    login = await poller_files.read(lambda: read_credentials(target.credentials, Login))
    address = _ADDRESS.fullmatch(target.address)
    assert address
    try:
        if target.program == "freeipmi":
            options = [f"--hostname={target.address}", f"--privilege-level={target.privilege.removesuffix('istrator')}"]
            options += [f"--cipher-suite-id={target.cipher_suite}"] if target.cipher_suite else []
            return await freeipmi.run(request, options, login, target.timeout_s)
        return await _ipmitool(target, address, login, request)
    except FileNotFoundError:
        raise OSError(errno.ENOENT, f"install {target.program} on this host") from None


async def _ipmitool(target: IpmiTarget, address: re.Match[str], login: Login, request: str) -> commands.Output:
    command = ["ipmitool", "-I", "lanplus", "-H", address["name"] or address["ipv6"], "-p", address["port"] or "623"]
    command += ["-L", target.privilege.upper(), "-U", login.username, "-E"]
    command += ["-C", str(target.cipher_suite)] if target.cipher_suite else []
    secrets = {"IPMI_PASSWORD": login.password, "IPMITOOL_PASSWORD": login.password}
    return await commands.run_async(
        LiveMachine(), [*command, *request.split()], secrets=lambda: secrets, timeout_s=target.timeout_s
    )


def _error_text(output: commands.Output) -> str:
    lines = (line.strip() for line in output.stderr.splitlines() if line.strip() and "HPM.x" not in line)
    return "; ".join(dict.fromkeys(lines))[:300] or "no reason given"


PROTOCOL = Ipmi
