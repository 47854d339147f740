"""Tells whether a connection waits for its server, from when it last sent and last received. No traffic is read."""

from collections.abc import Sequence

from stallscope_collector.machine.job_sockets import Socket
from stallscope_collector.machine.sock_diag import SYN_SENT

LONGEST_UNANSWERED_MS = 120_000  # Clients give up sooner. One that has not was not asking for an answer.
LONGEST_PAUSE_MS = 10_000
KERNEL_TICK_MS = 10  # At most. The kernel keeps both times in ticks.
DELAYED_ACK_MS = 50
LARGEST_HANDSHAKE_BYTES = 16 * 1024
MOST_CLOSE_CALLS = 16


class RequestTracker:
    """For the connections to one endpoint.

    If the last send and the last receive fell in one tick of the kernel, their order is unknown. Either the answer
    came at once, or the next request left at once and is still open. Both sometimes cross a tick, which shows the
    order. So such a connection is taken to be like most of those that lately did.
    """

    def __init__(self) -> None:
        self._request_came_last: dict[tuple[int, int], bool] = {}

    def waits_ms(self, sockets: Sequence[Socket]) -> list[int]:
        """The age of the request of each connection that waits."""
        for each in sockets:
            if (statistics := each.statistics) and statistics.bytes_received > LARGEST_HANDSHAKE_BYTES:
                order_ms = statistics.since_received_ms - statistics.since_sent_ms
                if 0 < abs(order_ms) <= KERNEL_TICK_MS:
                    self._request_came_last[each.inode, statistics.bytes_acknowledged] = order_ms > 0
        self._request_came_last = dict(list(self._request_came_last.items())[-MOST_CLOSE_CALLS:])
        tie_is_open = 2 * sum(self._request_came_last.values()) >= len(self._request_came_last)
        return [waited for each in sockets if (waited := _waited_ms(each, tie_is_open)) is not None]


def _waited_ms(socket: Socket, tie_is_open: bool) -> int | None:
    if not (statistics := socket.statistics) or socket.unread:
        return None
    if socket.state == SYN_SENT:
        return 0
    if statistics.bytes_acknowledged <= 1 and not socket.unacknowledged:  # Opening a connection counts as one byte.
        return None
    asked_ms, silent_ms = statistics.since_sent_ms, statistics.since_received_ms
    answering_ms, handshake_ms = asked_ms - silent_ms, 2 * statistics.rtt_us / 1000 + DELAYED_ACK_MS
    if answering_ms < 0 or not statistics.bytes_received:
        longest_ms = LONGEST_UNANSWERED_MS
    elif statistics.bytes_received <= LARGEST_HANDSHAKE_BYTES and answering_ms <= handshake_ms:
        longest_ms = LONGEST_PAUSE_MS  # TLS 1.3 ends its handshake after the first request, which looks like an answer.
    elif answering_ms == 0:
        longest_ms = LONGEST_UNANSWERED_MS if tie_is_open else 0
    else:  # An answer is still arriving if the pause since its last part is short beside the time that it has taken.
        longest_ms = answering_ms + min(answering_ms // 2, LONGEST_PAUSE_MS)
    return asked_ms if asked_ms < longest_ms else None
