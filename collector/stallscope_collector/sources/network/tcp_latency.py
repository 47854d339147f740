"""Network latency, from the round-trip times that the kernel measures anyway. No probe is ever sent."""

import errno
import math

from stallscope_collector.machine import Machine, tcp_info
from stallscope_collector.sources import AbsentError, Readings, Source, SourceError
from stallscope_collector.tables.network import TcpLatency

NOT_IN_KERNEL = (errno.ENOENT, errno.EPROTONOSUPPORT, errno.EOPNOTSUPP)


class TcpRoundTrips(Source):
    name = "tcp_latency"
    period_s = 10  # The kernel walks its whole table of connections.

    def sample(self, machine: Machine, tick: int) -> Readings:
        try:
            trips = [trip for trip in tcp_info.active(machine, self.period_s * 1000) if not trip.local]
        except OSError as error:
            if error.errno in NOT_IN_KERNEL:
                raise AbsentError("the kernel does not list TCP connections: it needs the module tcp_diag") from error
            raise SourceError(f"cannot list TCP connections ({error}): allow the agent AF_NETLINK sockets") from error
        times = [trip.smoothed_us for trip in trips]
        yield TcpLatency(
            connections=len(trips),
            rtt_median_us=_percentile(times, 50),
            rtt_p90_us=_percentile(times, 90),
            rtt_max_us=_percentile(times, 100),
            queueing_median_us=_percentile([max(0, trip.smoothed_us - trip.best_us) for trip in trips], 50),
        )


def _percentile(values: list[int], percent: int) -> int | None:
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1] if values else None


SOURCE = TcpRoundTrips
