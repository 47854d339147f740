"""Sums up a job's connections to its peers as a row of `job_tcp`."""

from collections import Counter
from collections.abc import Sequence

from stallscope_collector.machine.proc_sockets import US_PER_CLOCK_TICK
from stallscope_collector.machine.sock_diag import NEVER_MEASURED
from stallscope_collector.sources.job.sockets.traffic import Connection, summed, weighted_median
from stallscope_collector.tables.waits import JobTcp


def row(workload: str, peers: Sequence[Connection], interval_ms: int | None) -> JobTcp:
    addresses = Counter(each.socket.address for each in peers)
    tcp = JobTcp(
        workload=workload,
        interval_ms=interval_ms,
        address=max(sorted(addresses), key=addresses.__getitem__, default=None),
        connections=len(peers),
        sending=sum(each.socket.unacknowledged > 0 for each in peers),
        segments_out=summed(peers, "segments_out"),
        retransmits=summed(peers, "retransmits"),
        sent_kib=summed(peers, "sent_bytes", 1024),
        received_kib=summed(peers, "received_bytes", 1024),
        **_busiest(peers),
    )
    _add_round_trips(tcp, peers)
    return tcp


def _busiest(peers: Sequence[Connection]) -> dict[str, int | None]:
    times = [
        (sending - limited, sending, limited)
        for each in peers
        if (sending := each.increases.get("sending_ms")) is not None
        and (limited := each.increases.get("receiver_limited_ms")) is not None
    ]
    _, sending, limited = max(times) if times else (None, None, None)
    return {"sending_ms": sending, "receiver_limited_ms": limited}


def _add_round_trips(tcp: JobTcp, peers: Sequence[Connection]) -> None:
    """An idle connection keeps its last estimate for ever, so only those that sent count."""
    senders = [
        (statistics, sent)
        for socket, increases in peers
        if (statistics := socket.statistics)
        and statistics.best_rtt_us != NEVER_MEASURED
        and (sent := increases.get("sent_bytes"))
    ]
    rough = [(each.rough_rtt_us, each.unacknowledged) for each, _ in peers if each.rough_rtt_us is not None]
    if senders:
        tcp.rtt_us = weighted_median((each.rtt_us, sent) for each, sent in senders)
        tcp.queueing_us = weighted_median((max(0, each.rtt_us - each.best_rtt_us), sent) for each, sent in senders)
        tcp.rtt_step_us = 1
    elif rough:
        tcp.rtt_us = weighted_median((rtt_us, on_its_way) for rtt_us, on_its_way in rough if on_its_way)
        tcp.rtt_step_us = US_PER_CLOCK_TICK
