"""Requests to work out final results again. The manifest holds them, so a restart loses none."""

import msgspec

LOOKAHEAD_S = 35
"""What is booked for a second depends on no row that is more than this much later."""


class Rerun(msgspec.Struct, frozen=True, omit_defaults=True):
    """The jobs that ran on some nodes in a span of time are analysed again, from `since` until they end."""

    since: int
    until: int
    nodes: frozenset[str] | None = None
    """By any of their names. None for all."""
    request: str | None = None
    """Set by `stallscope reanalyse`, which waits for it to be gone."""
    startup_grace_s: int | None = None
    may_use_dask: bool = True


def with_rerun(reruns: tuple[Rerun, ...], new: Rerun) -> tuple[Rerun, ...]:
    """A backlog arrives in many batches, so those that wait are merged. The first may have begun, and is left alone."""
    if len(reruns) < 2 or (last := reruns[-1]).request:
        return (*reruns, new)
    nodes = None if new.nodes is None or last.nodes is None else new.nodes | last.nodes
    return (*reruns[:-1], Rerun(min(new.since, last.since), max(new.until, last.until), nodes))
