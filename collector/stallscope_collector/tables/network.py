"""The tables of network interfaces and of TCP on the whole node."""

from stallscope_collector.schema import Row, increase, interval, label, measure, total


class Nic(Row, table="nic"):
    """Each network interface that has carried traffic, every second. Containers' virtual ends are left out."""

    interface: str | None = label("Name.")
    interval_ms: int | None = interval()
    up: int | None = measure("1 when the link is up. Up to 10 seconds old.", most=1)
    speed_mbit_per_s: int | None = measure("Link rate. Up to 10 seconds old.", least=1, most=10**7)
    rx_kib: int | None = increase("Received.")
    tx_kib: int | None = increase("Sent.")
    rx_packets: int | None = increase("Packets received.")
    tx_packets: int | None = increase("Packets sent.")
    rx_drops: int | None = increase("Incoming packets dropped.")
    tx_drops: int | None = increase("Outgoing packets dropped.")
    errors: int | None = increase("New errors in either direction.")
    errors_total: int | None = total("Errors since the interface appeared.")


class Tcp(Row, table="tcp"):
    """All TCP connections in the agent's network namespace, every second."""

    interval_ms: int | None = interval()
    connections: int | None = measure("Established connections.")
    segments_in: int | None = increase("Segments received.")
    segments_out: int | None = increase("Segments sent for the first time.")
    retransmits: int | None = increase("Segments sent again.")
    timeouts: int | None = increase("Retransmission timers that ran out.")
    out_of_order: int | None = increase("Segments that arrived after a gap, a sign of loss on the way in.")


class TcpLatency(Row, table="tcp_latency", every_s=10):
    """The kernel's smoothed round-trip times of TCP connections to other hosts, every 10 seconds."""

    connections: int | None = measure("Connections that sent data, and had an answer, in the last 10 seconds.")
    rtt_median_us: int | None = measure("The median of their round-trip times.")
    rtt_p90_us: int | None = measure("The 90th percentile.")
    rtt_max_us: int | None = measure("The longest.")
    queueing_median_us: int | None = measure("The median of each one's round-trip time less its own recent best.")


ROWS = Nic, Tcp, TcpLatency
