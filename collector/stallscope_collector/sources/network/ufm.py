"""Reads every port of an InfiniBand fabric, from UFM Telemetry's CSV page or its streaming plugin's JSON."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from stallscope_collector.machine import Machine, http_pages
from stallscope_collector.sources import AbsentError, Readings, SharedState, Source, SourceError, Unparsable, Unreadable
from stallscope_collector.sources.network import infiniband
from stallscope_collector.sources.network.summed_counters import count
from stallscope_collector.sources.network.switch_counters import SwitchPortCounters
from stallscope_collector.sources.page_options import PageOptions
from stallscope_collector.tables.fabric import SwitchPort

Fields = dict[str, str]
GUID = re.compile(r"(?:0x)?([0-9a-f]{1,16})")
UP = {"4": 1, "active": 1, "1": 0, "down": 0, "2": 0, "init": 0, "initialize": 0, "3": 0, "armed": 0}
STALE_S = 900  # Three times the period of UFM's slowest collection.
ADVICE = "`url` under [agent.sources.ufm] should be like http://ufm:9001/csv/metrics"


@dataclass
class _Port:
    changed_tick: int
    collected_ms: int | None = None
    counters: SwitchPortCounters = field(default_factory=SwitchPortCounters)


class Ufm(Source):
    name = "ufm"
    Options = PageOptions
    period_s = 10
    patience_s = 60

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._ports: dict[tuple[str, str], _Port] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        if not (url := self.findings.options[self.name].url):
            raise AbsentError("no `url` is set under [agent.sources.ufm]")
        try:
            page = http_pages.fetch(machine, url, timeout_s=20).lstrip("\ufeff \t\r\n")
        except OSError as error:
            raise SourceError(f"{error.strerror}: is UFM Telemetry running? {ADVICE}") from error
        listed: dict[tuple[str, str], _Port] = {}
        for fields in _from_json(page) if page.startswith(("{", "[")) else _from_csv(page):
            if key := _identity(fields):
                listed[key] = listed.get(key) or self._ports.get(key) or _Port(tick)
                yield from _new_reading(key, listed[key], fields, machine.monotonic_ms(), tick)
            else:
                yield Unparsable(1)
        if not listed:
            raise SourceError(f"{url} lists no port with a GUID and a number: {ADVICE}")
        self._ports = listed
        if stuck := {name for port in listed.values() for name in port.counters.stuck}:
            yield Unreadable("some ports' " + infiniband.describe_stuck(stuck))
        if all(tick - port.changed_tick > STALE_S for port in listed.values()):
            yield Unreadable(
                f"new readings: {url} has not changed in {STALE_S // 60} minutes, so restart UFM Telemetry"
            )


def _new_reading(key: tuple[str, str], port: _Port, fields: Fields, now_ms: int, tick: int) -> Readings:
    """UFM repeats a reading until it collects the next, so only its own timestamps give true intervals."""
    collected_ms = _milliseconds(fields.get("timestamp", ""))
    if "timestamp" in fields and collected_ms is None:
        yield Unparsable(1)
    elif collected_ms is None or collected_ms != port.collected_ms:
        port.collected_ms, port.changed_tick = collected_ms, tick
        yield SwitchPort(
            switch=key[0],
            port=key[1],
            description=fields.get("node_description") or None,
            up=UP.get(fields.get("logical_state", "").lower()),
            age_ms=collected_ms and max(0, tick * 1000 - collected_ms),
            **port.counters.columns(collected_ms or now_ms, fields),
        )
        yield Unparsable(port.counters.damaged)


def _identity(fields: Fields) -> tuple[str, str] | None:
    guid = GUID.fullmatch((fields.get("node_guid") or fields.get("port_guid") or "").lower())
    number = count(fields.get("port_num") or fields.get("port_number") or "")
    return (f"0x{guid[1]:0>16}", str(number)) if guid and number is not None else None


def _milliseconds(text: str) -> int | None:
    """A timestamp is usually in microseconds. The number of its digits shows the unit."""
    return int(text.ljust(13, "0")[:13]) if count(text) and len(text) in (10, 13, 16, 19) else None


def _from_csv(page: str) -> Iterator[Fields]:
    """Line by line, so that a stray quote cannot swallow the ports after it."""
    lines = (_cells(line) for line in page.split("\n") if line.strip())
    names = [name.lower() for name in next(lines, [])]
    for cells in lines:
        yield dict(zip(names, cells, strict=True)) if len(cells) == len(names) else {}


def _cells(line: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line]))]
    except csv.Error:
        return []


def _from_json(page: str) -> Iterator[Fields]:
    """Each port is a flat object. They are decoded one by one, so that a damaged one does not lose the others."""
    for match in re.finditer(r"\{[^{}]*\}", page):
        try:
            port = json.loads(match[0], parse_int=str, parse_float=lambda text: text.removesuffix(".0"))
        except (ValueError, RecursionError):
            port = {}
        yield {name.lower(): str(value) for name, value in port.items() if value is not None}


SOURCE = Ufm
