"""Puts jobs on nodes as a busy scheduler would: whole nodes in scattered pairs, and small jobs packed together."""

from collections.abc import Sequence

import numpy as np

from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, NODES_PER_RACK, Array
from stallscope_correlator.simulation.jobs import JobShape


def spare_nodes(shapes: Sequence[JobShape]) -> int:
    return -len(_packed(shapes)) % NODES_PER_RACK


def place(shapes: Sequence[JobShape], random: np.random.Generator) -> tuple[int, Array]:
    """The number of nodes, and each GPU's job. A free GPU has the job after the last."""
    free = len(shapes)
    rows = _packed(shapes) + [[]] * spare_nodes(shapes)
    pairs = np.array([row + [free] * (GPUS_PER_NODE - len(row)) for row in rows]).reshape(-1, 2 * GPUS_PER_NODE)
    return len(rows), random.permutation(pairs).ravel()


def _packed(shapes: Sequence[JobShape]) -> list[list[int]]:
    nodes: list[list[int]] = []
    shared: list[list[int]] = []
    for job, shape in enumerate(shapes):
        held = [job] * shape.gpus_per_node
        if shape.nodes > 1 or shape.gpus_per_node == GPUS_PER_NODE:
            skipped = [len(shapes)] * ((GPUS_PER_NODE - len(held)) // 2 if shape.straddles else 0)
            nodes += [skipped + held] + [held] * (shape.nodes - 1)
        elif shared and len(shared[-1]) + len(held) <= GPUS_PER_NODE:
            shared[-1] += held
        else:
            shared.append(held)
    return nodes + shared
