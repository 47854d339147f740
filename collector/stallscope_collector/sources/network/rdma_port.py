"""Reads one InfiniBand, RoCE or EFA port from sysfs."""

import re

from stallscope_collector.machine import Machine, entries_optional, read_optional
from stallscope_collector.sources import (
    AbsentError,
    Interval,
    Readings,
    SharedState,
    Source,
    Unparsable,
    Unreadable,
    sysfs,
)
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.network import infiniband, rdma_counters
from stallscope_collector.sources.network.backoff import BackoffReader
from stallscope_collector.sources.network.summed_counters import count, sum_into_columns
from stallscope_collector.tables.fabric import RdmaPort

DEVICES = "/sys/class/infiniband"
DISCOVERY_S = 60
RATE = re.compile(r"(\d{1,5}(?:\.\d)?) Gb/sec", re.ASCII)
STATE = re.compile(r"[0-5]: ([A-Z_]+)")
UP = {"ACTIVE": 1, "ACTIVE_DEFER": 1, "NOP": 0, "DOWN": 0, "INIT": 0, "ARMED": 0}


class RdmaPortCounters(Source):
    def __init__(self, findings: SharedState, name: str, device: str, port: int) -> None:
        super().__init__(findings)
        self.name = name
        self._device, self._port = device, port
        self._folder = f"{DEVICES}/{device}/ports/{port}"
        self._files = BackoffReader()
        self._discovery_due, self._rare_due = Interval(DISCOVERY_S), Interval(10)
        self._frequent, self._rare = Counters(), Counters()
        self._chosen: dict[str, rdma_counters.Counter] = {}
        self._link_layer: str | None = None
        self._interface: str | None = None
        self._rate: int | None = None
        self._stuck: set[str] = set()
        self._damaged = 0

    def sample(self, machine: Machine, tick: int) -> Readings:
        if self._discovery_due.due(tick):
            self._discover(machine, tick)
        self._damaged = 0
        up = self._up(machine, tick)
        levels = self._levels(machine, tick, rare=False)
        increases = self._frequent.since_last(machine.monotonic_ms(), levels)
        if self._rare_due.due(tick):
            rare = self._levels(machine, tick, rare=True)
            levels, increases = levels | rare, self._rare.since_last(machine.monotonic_ms(), rare) | increases
            self._rate = self._read_rate(machine, tick)
        parts: dict[str, list[str]] = {}
        for name, counter in self._chosen.items():
            parts.setdefault(counter.column, []).append(name)
        yield RdmaPort(
            device=self._device,
            port=self._port,
            interface=self._interface,
            link_layer=self._link_layer,
            up=up,
            rate_mbit_per_s=self._rate if up else None,  # A port without a link reports the slowest rate.
            **sum_into_columns(parts, levels, increases),
        )
        yield Unparsable(self._damaged)
        if self._stuck:
            yield Unreadable(infiniband.describe_stuck(self._stuck))
        if reasons := self._files.reasons:
            yield Unreadable(
                f"counters that cannot be read ({', '.join(sorted(reasons))}). They are tried ever more rarely; to "
                f'leave the port alone, add "{self._device}/{self._port}" to `exclude` under [agent.sources.rdma]'
            )

    def _discover(self, machine: Machine, tick: int) -> None:
        present = entries_optional(machine, self._folder)
        if not present:
            self._discovery_due = Interval(DISCOVERY_S)
            raise AbsentError(f"{self._folder} is gone")
        stated = (self._files.read(machine, f"{self._folder}/link_layer", tick) or "").lower()
        if sysfs.uevent(machine, f"{DEVICES}/{self._device}/device").get("DRIVER") == "efa":
            stated = "efa"
        if stated in ("infiniband", "ethernet", "efa"):
            self._link_layer = stated
        files = [
            f"{folder}/{name}"
            for folder in rdma_counters.FOLDERS
            if folder in present
            for name in entries_optional(machine, f"{self._folder}/{folder}")
        ]
        self._chosen = rdma_counters.choose(files, self._link_layer)
        self._stuck &= self._chosen.keys()
        self._interface = self._find_interface(machine)

    def _find_interface(self, machine: Machine) -> str | None:
        roce = self._link_layer == "ethernet"
        if roce and (name := read_optional(machine, f"{self._folder}/gid_attrs/ndevs/0").strip()):
            return name
        folder = f"{DEVICES}/{self._device}/device/net"
        for name in entries_optional(machine, folder):
            if (count(read_optional(machine, f"{folder}/{name}/dev_port")) or 0) == self._port - 1:
                return name
        return None

    def _up(self, machine: Machine, tick: int) -> int | None:
        text = self._files.read(machine, f"{self._folder}/state", tick)
        up = UP.get(match[1]) if (match := STATE.fullmatch(text or "")) else None
        self._damaged += text is not None and up is None
        return up

    def _read_rate(self, machine: Machine, tick: int) -> int | None:
        text = self._files.read(machine, f"{self._folder}/rate", tick)
        match = RATE.match(text or "")
        self._damaged += text is not None and not match
        return (round(float(match[1]) * 1000) or None) if match else None

    def _levels(self, machine: Machine, tick: int, *, rare: bool) -> dict[str, int | None]:
        names = [name for name in self._chosen if (name in rdma_counters.RARELY_READ) == rare]
        return {name: self._level(machine, tick, name) for name in names}

    def _level(self, machine: Machine, tick: int, name: str) -> int | None:
        counter = self._chosen[name]
        if (text := self._files.read(machine, f"{self._folder}/{counter.path}", tick)) is None:
            return None
        if (value := count(text)) is None:
            self._damaged += 1
            return None
        if infiniband.is_stuck(name, value):
            self._stuck.add(name)
            return None
        self._stuck.discard(name)
        return value // counter.divisor
