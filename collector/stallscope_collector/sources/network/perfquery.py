"""Polls the ports of the configured InfiniBand switches with `perfquery`, for fabrics without UFM."""

import re
from typing import Annotated

import msgspec

from stallscope_collector.machine import Machine, commands
from stallscope_collector.sources import (
    AbsentError,
    AsyncReadings,
    Poller,
    Readings,
    SharedState,
    Source,
    SourceError,
    SourceOptions,
    Unparsable,
    Unreadable,
)
from stallscope_collector.sources.network import infiniband
from stallscope_collector.sources.network.summed_counters import count
from stallscope_collector.sources.network.switch_counters import SwitchPortCounters
from stallscope_collector.tables.fabric import SwitchPort

FIELD = re.compile(r"(\w+):\.*(.+)", re.ASCII)
WARNING_WITH_PID = re.compile(r"^ibwarn: \[\d+\] ")  # The pid would make each failure look new.
MANAGEMENT_PORT = 0
Ports = dict[int, dict[str, str]]


class Switch(msgspec.Struct, frozen=True, kw_only=True):
    guid: Annotated[str, msgspec.Meta(pattern=r"\A0x[0-9a-fA-F]{1,16}\Z")]
    """As `ibswitches` prints it. Unlike a LID it never changes."""
    name: str | None = None


class PerfqueryOptions(SourceOptions, frozen=True, kw_only=True):
    switches: tuple[Switch, ...] = ()
    device: Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.-]*\Z")] | None = None
    """The local adapter to ask through, if the first is on another fabric."""

    def __post_init__(self) -> None:
        if len({switch.name or switch.guid for switch in self.switches}) < len(self.switches):
            raise ValueError("Two switches have the same name")


class Perfquery(Source):
    name = "perfquery"
    Options = PerfqueryOptions

    def sample(self, machine: Machine, tick: int) -> Readings:
        options = self.findings.options[self.name]
        if not options.switches:
            raise AbsentError("no `switches` are listed under [agent.sources.perfquery]")
        for switch in options.switches:
            name = f"{self.name}/{switch.name or switch.guid}"
            if name not in self.findings.devices:
                self.findings.devices[name] = SwitchPoller(self.findings, name, switch, options.device)
        return iter(())


class SwitchPoller(Poller):
    period_s = 30
    patience_s = 45

    def __init__(self, findings: SharedState, name: str, switch: Switch, device: str | None) -> None:
        super().__init__(findings)
        self.name = name
        self._label = switch.name or switch.guid
        self._target = [*(["-C", device] if device else []), "--all_ports", "--loop_ports", "-G", switch.guid]
        self._ports: dict[int, SwitchPortCounters] = {}

    async def poll(self, machine: Machine, tick: int) -> AsyncReadings:
        answers = [await self._ask(machine, "--extended")]
        now_ms = machine.monotonic_ms()
        ports, damaged = _parse(answers[0].stdout)
        if ports and not any("SymbolErrorCounter" in fields for fields in ports.values()):
            answers.append(await self._ask(machine))  # Older switches extend only their traffic counters.
            narrow, also_damaged = _parse(answers[1].stdout)
            ports = {number: narrow.get(number, {}) | fields for number, fields in ports.items()}
            damaged += also_damaged
        yield Unparsable(damaged)
        stuck: set[str] = set()
        for number in sorted(ports.keys() - {MANAGEMENT_PORT}):
            counters = self._ports.setdefault(number, SwitchPortCounters())
            columns = counters.columns(now_ms, ports[number])
            yield SwitchPort(switch=self._label, port=str(number), description=None, **columns)
            yield Unparsable(counters.damaged)
            stuck |= counters.stuck
        if stuck:
            yield Unreadable("some ports' " + infiniband.describe_stuck(stuck))
        for answer in answers:
            if answer.status or not ports:
                reason = (answer.stderr.strip() or answer.stdout.strip() or "no output").splitlines()[-1]
                raise SourceError(
                    f"perfquery failed ({WARNING_WITH_PID.sub('', reason)}): check the GUID with `ibswitches`, "
                    "and that the agent may read and write /dev/infiniband/umad*"
                )

    async def _ask(self, machine: Machine, *flags: str) -> commands.Output:
        try:
            return await commands.run_async(machine, ["perfquery", *flags, *self._target], timeout_s=20)
        except FileNotFoundError as error:
            raise SourceError("perfquery is not on the PATH: install infiniband-diags") from error


def _parse(text: str) -> tuple[Ports, int]:
    """Each port's fields, and the number of lines that belong to none."""
    ports: Ports = {}
    fields: dict[str, str] | None = None
    damaged = 0
    for line in text.splitlines():
        match = FIELD.fullmatch(line)
        if line.startswith("#") or not line.strip():
            continue
        if match and match[1] == "PortSelect":
            number = count(match[2])
            fields = None if number is None or number in ports else ports.setdefault(number, {})
        elif match and fields is not None and match[1] in fields:
            fields = None  # The next port has begun, and the line that names it was lost.
        if match and fields is not None:
            fields[match[1]] = match[2]
        else:
            damaged += 1
    return ports, damaged


SOURCE = Perfquery
