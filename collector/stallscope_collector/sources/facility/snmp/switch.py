"""Reads a switch's ports from IF-MIB."""

from collections.abc import Iterator

from stallscope_collector.machine import Machine
from stallscope_collector.machine.snmp import Client, Values
from stallscope_collector.schema import Row
from stallscope_collector.sources import Unparsable, Unreadable
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.facility.snmp.discovery import text
from stallscope_collector.sources.values import divided, total
from stallscope_collector.tables.fabric import SwitchPort

UPTIME = "1.3.6.1.2.1.1.3.0"
IF_TABLE, IF_X_TABLE = "1.3.6.1.2.1.2.2.1", "1.3.6.1.2.1.31.1.1.1"
TYPE, NAME, ALIAS = f"{IF_TABLE}.3", f"{IF_X_TABLE}.1", f"{IF_X_TABLE}.18"
PHYSICAL = (6, 62, 69, 117, 199)  # Kinds of Ethernet, and InfiniBand. VLANs and bonds repeat their ports' traffic.
UP, UNKNOWN = 1, 4
NARROW = {"in_discards": 13, "in_errors": 14, "out_discards": 19, "out_errors": 20}
WIDE = {"rx_bytes": 6, "rx_packets": 7, "tx_bytes": 10, "tx_packets": 11}
COLUMNS = {name: f"{IF_TABLE}.{column}" for name, column in (NARROW | {"state": 8}).items()} | {
    name: f"{IF_X_TABLE}.{column}" for name, column in (WIDE | {"rate": 15, "discontinuity": 19}).items()
}
SUMS = {"discards": ("in_discards", "out_discards"), "link_errors": ("in_errors", "out_errors")}


class Ports:
    """Intervals are by the switch's own clock, on which a restart shows as time going backwards."""

    def __init__(self, walked: Values, counters: Counters) -> None:
        self._counters = counters
        self._readings: Values = {}
        self._uptime = 0
        indexes = [oid.removeprefix(f"{TYPE}.") for oid in walked if oid.startswith(f"{TYPE}.")]
        self._names = {
            index: (text(walked.get(f"{NAME}.{index}")) or index, text(walked.get(f"{ALIAS}.{index}")) or None)
            for index in indexes
            if walked[f"{TYPE}.{index}"] in PHYSICAL
        }
        self.oids = [UPTIME, *(f"{column}.{index}" for index in self._names for column in COLUMNS.values())]

    @classmethod
    async def walk_device(cls, client: Client, machine: Machine, counters: Counters) -> "Ports":
        return cls(await client.walk(machine, "ports", [TYPE, NAME, ALIAS]), counters)

    def __bool__(self) -> bool:
        return bool(self._names)

    def refresh(self, readings: Values) -> bool:
        """Return whether the switch has restarted, after which its ports may have other indexes."""
        uptime = readings.get(UPTIME)
        self._readings, earlier, self._uptime = readings, self._uptime, uptime if isinstance(uptime, int) else 0
        return self._uptime < earlier

    def rows(self, target: str) -> Iterator[Row | Unreadable | Unparsable]:
        self._counters.begin_round(self._uptime * 10)
        if not self._uptime:
            yield Unreadable("increases, because the switch gives no sysUpTime: let the login read the `system` group")
        for index, (name, description) in self._names.items():
            found = {key: self._readings.get(f"{column}.{index}") for key, column in COLUMNS.items()}
            numbers = {key: value for key, value in found.items() if isinstance(value, int)}
            yield Unparsable(sum(isinstance(value, str) for value in found.values()))
            if numbers:
                yield self._port(target, name, description, numbers)
        if not any(oid.startswith(f"{COLUMNS['rx_bytes']}.") for oid in self._readings):
            yield Unreadable("traffic, because the switch gives no 64-bit counters: let the login read ifXTable")

    def _port(self, target: str, name: str, description: str | None, numbers: dict[str, int]) -> SwitchPort:
        levels = {key: numbers.get(key) for key in (*NARROW, "rx_packets", "tx_packets")}
        levels |= {f"{way}_kib": divided(numbers.get(f"{way}_bytes"), 1024) for way in ("rx", "tx")}
        increases = self._counters.increases((name, numbers.get("discontinuity")), levels)
        for column, parts in SUMS.items():
            present = [part for part in parts if part in numbers] or parts
            increases |= {column: total(increases, *present), f"{column}_total": total(numbers, *present)}
        return SwitchPort(
            switch=target,
            port=name,
            description=description,
            up=None if numbers.get("state", UNKNOWN) == UNKNOWN else int(numbers["state"] == UP),
            rate_mbit_per_s=numbers.get("rate") or None,
            **{column: value for column, value in increases.items() if column not in NARROW},
        )
