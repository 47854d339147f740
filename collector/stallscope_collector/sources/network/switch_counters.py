"""Turns an InfiniBand switch port's counters, as `perfquery` and UFM name them, into columns."""

import functools
import re
from collections.abc import Mapping

from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.network import infiniband
from stallscope_collector.sources.network.summed_counters import count, sum_into_columns

PARTS = {
    "tx_kib": ("port_xmit_data",),
    "rx_kib": ("port_rcv_data",),
    "tx_packets": ("port_xmit_packets",),
    "rx_packets": ("port_rcv_packets",),
    "transmit_wait_ticks": ("port_xmit_wait",),
    "discards": ("port_xmit_discards",),
    "link_errors": infiniband.LINK_ERRORS,
    "link_downs": ("link_downed",),
}
OTHER_SPELLINGS = {
    "port_xmit_data": ("mbout",),
    "port_rcv_data": ("mbin",),
    "port_xmit_packets": ("portxmitpkts", "pckout"),
    "port_rcv_packets": ("portrcvpkts", "pckin"),
    "port_xmit_wait": ("xmitwait",),
    "port_xmit_discards": ("portxmitdiscard", "xmtdiscards"),
    "symbol_error": ("symbolerrors",),
    "port_rcv_errors": ("rcverrors",),
    "link_error_recovery": ("linkrecovers",),
    "local_link_integrity_errors": ("linkintegrityerrors",),
    "link_downed": ("linkdown", "linkdownib"),
}
SPELLINGS = {each: name for name, others in OTHER_SPELLINGS.items() for each in (name.replace("_", ""), *others)}
DIVISORS = {"mbout": 1024, "mbin": 1024} | dict.fromkeys(("portxmitdata", "portrcvdata"), infiniband.WORDS_PER_KIB)
"""Whatever UFM's `MBOut_u_Gb` says, it counts bytes."""
AFFIXES = re.compile(r"^infiniband_|_u_[a-z]+$|(_?counter)?(_?extended)?$|_")


class SwitchPortCounters:
    def __init__(self) -> None:
        self._counters = Counters()
        self.stuck: set[str] = set()
        self.damaged = 0
        """Both are about the latest reading."""

    def columns(self, now_ms: int, fields: Mapping[str, str]) -> dict[str, int | None]:
        self.stuck, self.damaged = set(), 0
        # Where a counter comes in both widths, the extended one is last and so wins.
        offered = sorted((each for each in fields if _spelling(each) in SPELLINGS), key=_is_extended)
        chosen = {SPELLINGS[_spelling(field)]: field for field in offered if fields[field].strip() not in ("", "N/A")}
        levels = {name: self._level(name, field, fields[field]) for name, field in chosen.items()}
        parts = {column: [name for name in names if name in levels] for column, names in PARTS.items()}
        return sum_into_columns(parts, levels, self._counters.since_last(now_ms, levels))

    def _level(self, name: str, field: str, text: str) -> int | None:
        if (value := count(text)) is None:
            self.damaged += 1
        elif infiniband.is_stuck(name, value):
            self.stuck.add(name)
        else:
            return value // DIVISORS.get(_spelling(field), 1)
        return None


@functools.lru_cache(maxsize=2048)
def _spelling(field: str) -> str:
    return AFFIXES.sub("", field.lower())


def _is_extended(field: str) -> bool:
    return field.lower().endswith("extended")
