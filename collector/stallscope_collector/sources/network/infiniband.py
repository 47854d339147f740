"""The names and widths of InfiniBand's standard port counters, and a check for one that is stuck at its maximum."""

from collections.abc import Iterable

LINK_ERRORS = ("symbol_error", "port_rcv_errors", "link_error_recovery", "local_link_integrity_errors")
WORDS_PER_KIB = 256  # Data is counted in words of four bytes, whatever the link's width.
NARROW_BITS = {
    "port_xmit_data": 32,
    "port_rcv_data": 32,
    "port_xmit_packets": 32,
    "port_rcv_packets": 32,
    "port_xmit_wait": 32,
    "symbol_error": 16,
    "port_rcv_errors": 16,
    "port_xmit_discards": 16,
    "link_downed": 8,
    "link_error_recovery": 8,
    "local_link_integrity_errors": 4,
}


def is_stuck(name: str, value: int) -> bool:
    """These counters stop at their ceiling. A value above the narrow one comes from a device with wide counters."""
    return value in (2 ** NARROW_BITS.get(name, 64) - 1, 2**64 - 1)


def describe_stuck(names: Iterable[str]) -> str:
    return (
        f"{', '.join(sorted(names))}, stuck at the maximum: "
        "stallscope never resets a counter, but the fabric's manager or `perfquery -R` can"
    )
