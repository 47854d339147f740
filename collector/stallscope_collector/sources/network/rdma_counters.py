"""Which files of an RDMA port make up each column. Drivers differ, and rename counters between releases."""

from collections.abc import Collection
from typing import NamedTuple

from stallscope_collector.sources.network.infiniband import LINK_ERRORS, WORDS_PER_KIB

FOLDERS = ("hw_counters", "counters_ext", "counters")

# The first that exists is used. The drivers' own come first: they are cached, while each standard one is a query.
ONE_OF = {
    "tx_kib": ("tx_bytes", "tx_rdma_ucast_bytes", "port_xmit_data_64", "port_xmit_data"),
    "rx_kib": ("rx_bytes", "rx_rdma_ucast_bytes", "port_rcv_data_64", "port_rcv_data"),
    "tx_packets": ("tx_pkts", "tx_rdma_ucast_pkts", "port_xmit_packets_64", "port_xmit_packets"),
    "rx_packets": ("rx_pkts", "rx_rdma_ucast_pkts", "port_rcv_packets_64", "port_rcv_packets"),
    "transmit_wait_ticks": ("port_xmit_wait",),
    "congestion_notices_received": ("rp_cnp_handled", "rx_cnp_pkts", "cnp_rx_pkts", "rx_rdma_cnp_pkts"),
    "congestion_notices_sent": ("np_cnp_sent", "np_cnp_pkts", "tx_cnp_pkts", "cnp_tx_pkts", "tx_rdma_cnp_pkts"),
    "ecn_marked_packets": ("np_ecn_marked_roce_packets", "rx_ecn_marked_pkts", "rx_rdma_ecn_pkts"),
    "out_of_buffer": ("out_of_buffer", "rx_out_of_buffer", "res_oob_drop_count", "resp_rx_outof_buf"),
    "link_downs": ("link_downed",),
}
ALL_OF = {
    "link_errors": LINK_ERRORS,
    "lost_packets": (
        *("port_xmit_discards", "packet_seq_err", "out_of_sequence", "local_ack_timeout_err", "roce_adp_retrans"),
        *("seq_err_naks_rcvd", "to_retransmits", "oos_drop_count", "res_oos_drop_count"),  # Broadcom.
        *("req_rx_pkt_seq_err", "resp_rx_outouf_seq", "tx_rdma_ack_timeout", "tx_rdma_retx_pkts"),  # Pollara, sic.
        *("rx_drops", "retrans_pkts", "retrans_timeout_events"),  # EFA.
    ),
}
RARELY_READ = (*LINK_ERRORS, "link_downed", "port_xmit_discards")
# A RoCE port has these files too, but they read 0 whatever happens. Its link is measured in `nic_flow`.
INFINIBAND_ONLY = (*RARELY_READ, "port_xmit_wait")


class Counter(NamedTuple):
    path: str
    column: str
    divisor: int


def choose(files: Collection[str], link_layer: str | None) -> dict[str, Counter]:
    """The counters to read, by name, out of paths such as `counters/port_xmit_wait`."""
    paths = {path.rpartition("/")[2]: path for path in files}
    usable = paths.keys() - (() if link_layer == "infiniband" else INFINIBAND_ONLY)
    chosen = {}
    for column, candidates in (ONE_OF | ALL_OF).items():
        present = [name for name in candidates if name in usable]
        for name in present[:1] if column in ONE_OF else present:
            divisor = 1024 if name.endswith("_bytes") else WORDS_PER_KIB if column.endswith("_kib") else 1
            chosen[name] = Counter(paths[name], column, divisor)
    return chosen
