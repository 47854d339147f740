"""Cuts a long stretch of time into steps that fit in memory, and passes over the time in which there are no rows."""

from dataclasses import replace

from stallscope_collector.clock import HOUR, MINUTE
from stallscope_correlator.analysis.state import State
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import Manifest

FEW_NODES = 64
"""With no more, analysing every job again costs little."""
NODE_MINUTES_A_STEP = 2048
STATES_APART_S = 5 * MINUTE


def is_large(manifest: Manifest) -> bool:
    return len(manifest.latest) > FEW_NODES


def step_s(nodes: int) -> int:
    return min(HOUR, MINUTE * max(1, NODE_MINUTES_A_STEP // max(nodes, 1)))


def next_step(snapshot: Snapshot, state: State, until: int, nodes: int) -> tuple[State, int]:
    """The state to step from, and the whole minute at which that step ends."""
    if not state.has_open_stalls:
        ahead = (
            file.first for table in ("gpu_holder", "gpu") for file in snapshot.files(table, state.until - MINUTE, until)
        )
        next_minute = (min(ahead, default=until) - 1) // MINUTE * MINUTE
        state = replace(state, until=max(state.until, next_minute))
    return state, min(state.until + step_s(nodes), until)


def times_to_save(since: int, until: int) -> list[int]:
    return [*range(since - since % STATES_APART_S + STATES_APART_S, until, STATES_APART_S), until]
