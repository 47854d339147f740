"""The tables of RDMA ports, Ethernet flow control and switch ports."""

from stallscope_collector.schema import Row, increase, interval, label, measure, state, total


class RdmaPort(Row, table="rdma_port"):
    """Each InfiniBand, RoCE or EFA port, every second. A counter that is stuck at its ceiling is null."""

    device: str | None = label("The RDMA device, such as `mlx5_0`.")
    port: int | None = measure("Its port's number.", most=2**16, kind="identity")
    interface: str | None = state("The network interface on the same port, as in `nic` and `nic_flow`.")
    link_layer: str | None = state("`infiniband`, `ethernet` or `efa`.")
    up: int | None = measure("1 when the port is active.", most=1)
    rate_mbit_per_s: int | None = measure("Link rate while it is up. Up to 10 seconds old.", least=1, most=10**7)
    interval_ms: int | None = interval()
    tx_kib: int | None = increase("Sent.")
    rx_kib: int | None = increase("Received.")
    tx_packets: int | None = increase("Packets sent.")
    rx_packets: int | None = increase("Packets received.")
    transmit_wait_ticks: int | None = increase(
        "InfiniBand: how long the fabric held data back, in the device's own ticks. Compare it with its past and peers."
    )
    congestion_notices_received: int | None = increase("CNPs received: this port's traffic met congestion.")
    congestion_notices_sent: int | None = increase("CNPs sent: traffic to this port met congestion.")
    ecn_marked_packets: int | None = increase("Packets that arrived with a switch's mark of congestion.")
    out_of_buffer: int | None = increase("Packets dropped because this host had no receive buffer ready.")
    lost_packets: int | None = increase(
        "Signs of loss: sequence errors, timeouts, retransmits and discards. One loss may give several."
    )
    lost_packets_total: int | None = total("The same since the counters were reset. On InfiniBand, every 10 seconds.")
    link_errors: int | None = increase(
        "InfiniBand: new signs of a bad cable or optic. Null but for every tenth second."
    )
    link_errors_total: int | None = total("The same since the counters were reset.")
    link_downs: int | None = increase("InfiniBand: times the link went down. Null but for every tenth second.")
    link_downs_total: int | None = total("The same since the counter was reset.")


class NicFlow(Row, table="nic_flow"):
    """Flow control and the wire's own counters, every second, for each physical Ethernet port that has them."""

    interface: str | None = label("Name.")
    interval_ms: int | None = interval()
    paused_by_peer_ms: int | None = increase("Time the network held this port back, in the priority paused longest.")
    paused_peer_ms: int | None = increase("Time this host held the network back, in the priority paused longest.")
    pause_frames_received: int | None = increase("Pause and PFC frames from the network.")
    pause_frames_sent: int | None = increase("Pause and PFC frames from this host.")
    tx_kib: int | None = increase("Sent on the wire. Unlike in `nic`, this includes RDMA.")
    rx_kib: int | None = increase("Received on the wire.")
    host_discards: int | None = increase("Incoming packets dropped because this host did not take them in time.")
    host_discards_total: int | None = total("The same since the counters were reset.")
    link_errors: int | None = increase("New signs of a bad cable or optic. What error correction repaired is left out.")
    link_errors_total: int | None = total("The same since the counters were reset.")
    link_downs: int | None = increase("Times the link went down.")
    link_downs_total: int | None = total("The same since the counter was reset.")


class SwitchPort(Row, table="switch_port"):
    """Each port of a polled switch, at each new reading. UFM also reports the adapters' ends of the links."""

    switch: str | None = label("Its name in the configuration, or its node GUID if UFM reports it.")
    port: str | None = label("The port's number or name.")
    description: str | None = label("What the switch or UFM calls it, which often names the other end.")
    up: int | None = measure("1 when the link is up.", most=1)
    rate_mbit_per_s: int | None = measure("Link rate.", least=1, most=10**7)
    age_ms: int | None = measure("How long before `time` UFM collected the reading, by UFM's clock.")
    interval_ms: int | None = interval()
    tx_kib: int | None = increase("Sent by this port.")
    rx_kib: int | None = increase("Received by this port.")
    tx_packets: int | None = increase("Packets sent.")
    rx_packets: int | None = increase("Packets received.")
    transmit_wait_ticks: int | None = increase("InfiniBand: how long data was held back, in the device's own ticks.")
    discards: int | None = increase("Sound packets that were dropped, mostly for lack of room.")
    discards_total: int | None = total("The same since the counters were reset.")
    link_errors: int | None = increase("New signs of a bad cable or optic.")
    link_errors_total: int | None = total("The same since the counters were reset.")
    link_downs: int | None = increase("Times the link went down.")
    link_downs_total: int | None = total("The same since the counter was reset.")


ROWS = RdmaPort, NicFlow, SwitchPort
