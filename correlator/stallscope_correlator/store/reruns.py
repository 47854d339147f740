"""Requests to work out final results again. The manifest holds them, so a restart loses none."""

import msgspec

LOOKAHEAD_S = 35
"""What is booked for a second depends on no row that is more than this much later."""
HANDOVER_S = 120
"""How far outside its grant a job's process may be seen: in an epilog, or by the scheduler's clock."""


class RerunRequest(msgspec.Struct, frozen=True):
    """What `stallscope reanalyse` has asked for."""

    since: int
    startup_grace_s: int
    may_use_dask: bool
    fingerprint: str
    """Of what results depend on beside rows and jobs. A later request with the same one carries this one on."""


class Rerun(msgspec.Struct, frozen=True, omit_defaults=True):
    """The jobs that ran on some nodes in a span of time are analysed again, from `since` until they end."""

    since: int
    """The first second whose results may be wrong. It moves on as the rerun does."""
    until: int
    nodes: frozenset[str] | None = None
    """By any of their names. None for all."""
    changes: int = 0
    """A manifest with at least so many `changes` lists the rows that made it necessary."""
    request: RerunRequest | None = None


def with_rerun(reruns: tuple[Rerun, ...], new: Rerun) -> tuple[Rerun, ...]:
    """A backlog arrives in many batches, so those that wait are merged. The first may have begun, and is left alone."""
    if len(reruns) < 2 or (last := reruns[-1]).request:
        return (*reruns, new)
    nodes = None if new.nodes is None or last.nodes is None else new.nodes | last.nodes
    return (*reruns[:-1], Rerun(min(new.since, last.since), max(new.until, last.until), nodes, new.changes))
