"""Signals of how a job's GPUs and nodes differ from each other."""

from typing import NamedTuple

import numpy as np
import polars as pl

from stallscope_correlator.analysis.allocation.members import JobMembers
from stallscope_correlator.analysis.signals import layout
from stallscope_correlator.analysis.signals.arrays import (
    Floats,
    Grouping,
    Ints,
    by_block,
    in_any_second,
    mean_along,
    moving_mean,
    otherwise,
)
from stallscope_correlator.analysis.signals.catalogue import UNEVENNESS, Signals
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.grid import key_of
from stallscope_correlator.analysis.signals.readings import Readings

SEVERAL_STEPS_S = 20
"""In one block, each GPU may be at another point of a long step."""

MOST_LONE_STAGES = 4
"""Among so few GPUs or nodes, the busiest could as well be a pipeline stage with more to do."""
CLEAR_LEAD = 0.1
"""Equal GPUs of real jobs differ by 2 to 3 % in activity, and the first of a node by up to 10 %."""


class Standout(NamedTuple):
    """The GPU or node that stands out in each job and block."""

    row: Ints
    """In `JobMembers.gpus` or `JobMembers.nodes`."""
    own: Floats
    next_highest: Floats


def compare(
    signals: Signals, readings: Readings, members: JobMembers, activity: Floats, idle: Floats
) -> dict[str, Ints]:
    """Fill in the signals, and return who stands out in each. `activity` is by GPU and second, `idle` by block."""
    gpus, nodes = members.gpus, members.nodes
    node_rows = gpus.rows.join(nodes.rows.with_row_index("row"), ["index", "node"], "left", maintain_order="left")
    by_node = Grouping(node_rows["row"].to_numpy(), len(nodes.rows))
    in_blocks = mean_along(by_block(activity), 2)
    found = {
        "gpu_lead": _standout(in_blocks, gpus.by_job),
        # A node stands out only if all of its GPUs do.
        "node_lead": _standout(by_node.min(in_blocks), nodes.by_job),
        "gpu_lag": _standout(idle, gpus.by_job),
        "node_lag": _standout(by_node.mean(idle), nodes.by_job),
    }
    for name, (_, own, next_highest) in found.items():
        getattr(signals, name)[:] = (own - next_highest) / (np.fmax(own, next_highest) if name.endswith("lead") else 1)
    smooth = moving_mean(in_blocks, range(SEVERAL_STEPS_S // BLOCK_S))
    smooth[in_blocks != in_blocks] = np.nan
    signals.activity_gap[:] = 1 - gpus.by_job.mean(smooth) / gpus.by_job.max(smooth)
    signals.activity_spread[:] = 1 - signals.activity / mean_along(by_block(gpus.by_job.max(activity)), 2)
    # What the slowest GPU or node computes beyond the others takes the job no further.
    excesses = [
        (found[name].own - found[name].next_highest) * (getattr(signals, name) >= CLEAR_LEAD) / count
        for name, count in (("gpu_lead", signals.gpus), ("node_lead", signals.nodes))
    ]
    signals.leaders_excess[:] = otherwise(np.fmax(*excesses) / signals.activity, 0)
    for name in UNEVENNESS:
        # Among a few, one falls behind by chance as far as another leads. Among many, somebody always passes it.
        is_among_few = (signals.nodes if name.startswith("node") else signals.gpus) <= MOST_LONE_STAGES
        value = getattr(signals, name)
        getattr(signals, f"{name}_squared")[:] = np.where(is_among_few, value, value.clip(0)) ** 2
    is_split = _is_split(readings, members, by_node)[by_node.group_of_row]
    is_laggard = found["gpu_lag"].row[gpus.by_job.group_of_row] == np.arange(len(idle))[:, None]
    signals.numa_split[:] = gpus.by_job.max(is_split * is_laggard)
    return {name: standout.row for name, standout in found.items()}


def _standout(values: Floats, by_job: Grouping) -> Standout:
    """It is chosen by the blocks before, so that one which is ahead only by chance has no lead."""
    earlier = otherwise(moving_mean(values, range(1, SEVERAL_STEPS_S // BLOCK_S)), -np.inf)
    earlier[values != values] = np.nan
    rows, job = np.arange(len(values), dtype=np.float32)[:, None], by_job.group_of_row
    chosen = by_job.min(np.where(earlier == by_job.max(earlier)[job], rows, np.nan))
    is_chosen = rows == chosen[job]
    own, others = (by_job.max(np.where(which, values, np.nan)) for which in (is_chosen, ~is_chosen))
    return Standout(otherwise(chosen, 0).astype(int), own, others)


def _is_split(readings: Readings, members: JobMembers, by_node: Grouping) -> Floats:
    """Whether a job's GPUs on a node span NUMA nodes, although they would fit in one."""
    grid = readings.grid(layout.SOCKETS, members.seconds)
    located = grid.devices.with_columns(socket=mean_along(grid["numa_node"][:-1], 1))
    room = np.append(located.select(pl.len().over("node", "socket")).to_series().to_numpy(), np.nan)
    rows = grid.rows_of(members.gpus.rows.select(key_of("gpu")).to_series().to_numpy())
    is_held = in_any_second(members.gpus.mask)
    sockets = np.where(is_held, grid["numa_node"][rows], np.nan)
    fits = by_node.sum(is_held) <= by_node.max(room[rows, None])
    return ((by_node.min(sockets) < by_node.max(sockets)) & fits).astype(np.float32)
