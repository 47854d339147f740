"""Each NIC driver's names for its flow control and link counters. A pattern must match the whole name."""

import functools
import re
from typing import NamedTuple

from stallscope_collector.sources.network.summed_counters import CountersByColumn


class Driver(NamedTuple):
    signature: str
    """A pattern for counters that only this driver has."""
    columns: dict[str, str]


MLX5 = Driver(
    r"rx_bytes_phy|rx_out_of_buffer",
    {
        "paused_by_peer_ms": r"rx_(prio\d|global)_pause_duration",
        "paused_peer_ms": r"tx_(prio\d|global)_pause_duration",
        "pause_frames_received": r"rx_(prio\d|global)_pause",
        "pause_frames_sent": r"tx_(prio\d|global)_pause",
        "tx_kib": r"tx_bytes_phy",
        "rx_kib": r"rx_bytes_phy",
        "host_discards": r"rx_discards_phy|rx_out_of_buffer",
        "link_errors": r"rx_crc_errors_phy|rx_pcs_symbol_err_phy",
        "link_downs": r"link_down_events_phy",
    },
)
BROADCOM = Driver(
    r"rx_pfc_frames|\[0\]: rx_discards",
    {
        "paused_by_peer_ms": r"pfc_pri\d_rx_duration_us",
        "paused_peer_ms": r"pfc_pri\d_tx_duration_us",
        "pause_frames_received": r"rx_(pause|pfc)_frames",
        "pause_frames_sent": r"tx_(pause|pfc)_frames",
        "tx_kib": r"tx_bytes",  # This driver counts them at the port. In the others, that name leaves RDMA out.
        "rx_kib": r"rx_bytes",
        "host_discards": r"\[\d+\]: rx_discards",
        "link_errors": r"rx_fcs_err_frames|rx_pcs_symbol_err|rx_fec_uncorrectable_blocks",
        "link_downs": r"link_down_events",
    },
)
POLLARA = Driver(
    r"octets_rx_ok",
    {
        "paused_by_peer_ms": r"rx_(pripause_\d|pause)_1us_count",
        "paused_peer_ms": r"tx_pripause_\d_1us_count",
        "pause_frames_received": r"frames_rx_(pri)?pause",
        "pause_frames_sent": r"frames_tx_(pri)?pause",
        "tx_kib": r"octets_tx_ok",
        "rx_kib": r"octets_rx_ok",
        "host_discards": r"hw_rx_over_errors",
        "link_errors": r"frames_rx_bad_fcs",
    },
)
DRIVERS = MLX5, BROADCOM, POLLARA
WANTED = re.compile("|".join(pattern for driver in DRIVERS for pattern in driver.columns.values()))


@functools.lru_cache(maxsize=16)
def parts(names: tuple[str, ...]) -> CountersByColumn:
    """The counters behind each column, or nothing for a driver that is not known."""

    def matching(pattern: str) -> list[str]:
        return [name for name in names if re.fullmatch(pattern, name)]

    driver = next((each for each in DRIVERS if matching(each.signature)), None)
    return {column: matching(pattern) for column, pattern in driver.columns.items()} if driver else {}


def divisor(column: str) -> int:
    """The drivers count bytes and microseconds."""
    return 1024 if column.endswith("_kib") else 1000 if column.endswith("_ms") else 1
