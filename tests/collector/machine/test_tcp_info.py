"""The parser of the kernel's messages, on constructed ones. The live kernel is in the source's test."""

import socket

from hypothesis import given
from hypothesis import strategies as st

from stallscope_collector.machine import tcp_info
from stallscope_collector.machine.sock_diag import ATTRIBUTE, TCP_INFO_ATTRIBUTE
from stallscope_collector.machine.tcp_info import SOCKET, TCP_INFO, RoundTrip

MESSAGE = (
    SOCKET.pack(socket.AF_INET, bytes([192, 0, 2, 1]), bytes([192, 0, 2, 2]))
    + ATTRIBUTE.pack(ATTRIBUTE.size + TCP_INFO.size, TCP_INFO_ATTRIBUTE)
    + TCP_INFO.pack(5, 6, 250, 40)
)


def test_a_whole_message():
    assert tcp_info._round_trip(MESSAGE, within_ms=10) == RoundTrip(250, 40, local=False)
    assert tcp_info._round_trip(MESSAGE, within_ms=5) is None


@given(st.integers(0, len(MESSAGE) - 1), st.binary(max_size=8))
def test_a_cut_or_garbled_message_costs_only_itself(size, junk):
    assert tcp_info._round_trip(MESSAGE[:size], within_ms=10) is None
    garbled = MESSAGE[:size] + junk + MESSAGE[size + len(junk) :]
    assert isinstance(tcp_info._round_trip(garbled, within_ms=10), RoundTrip | None)
