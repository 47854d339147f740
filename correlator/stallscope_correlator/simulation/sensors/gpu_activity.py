"""A GPU's utilisation, activity counters and traffic, with the noise that real multi-GPU traces have."""

import numpy as np

from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, LINE_MBIT_PER_S, Array
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder

LINE_MIB_PER_S = LINE_MBIT_PER_S * 1e6 / 8 / 2**20
LOWEST_OFFSET = -2.5
"""In spreads. Real GPUs lie just above their job's mean, but for a few that lie up to this far below it."""
SHARED_OFFSET = 0.3
"""The part of a GPU's lasting offset in SM activity that its tensor activity and memory bandwidth have too."""


def activity(seen: RowBuilder) -> dict[str, Array]:
    """A rank that waits in a collective reads 100 % utilisation, with few SMs active and no tensor work."""
    shape = seen.seating.gpu
    spinning = seen["waiting"] * shape["spins"]
    busy = np.clip(seen["computing"] + spinning, 0, 1)
    sm_active, tensor, dram = _counters(seen)
    readings = {
        # Utilisation covers only the last sixth of the second.
        "utilisation_pct": 100 * np.clip(busy + 1.1 * busy * (1 - busy) * seen.noise(busy), 0, 1),
        "memory_utilisation_pct": np.minimum(130 * dram, 100),
    }
    if not seen.cluster.gpu_specification.activity_counters:
        return readings
    sm_active = np.clip(sm_active + shape["spin_sm_active"] * spinning, 0, busy)
    work = seen["work"]
    exchanged = seen["gpu_sent"] * (LINE_MIB_PER_S * seen.cluster.rails / GPUS_PER_NODE)
    nvlink = work * (shape["nvlink"] * 400_000 * (seen.seating.job_gpus[seen.seating.gpu_job] > 1))
    return readings | {
        "graphics_active_permille": 999 * busy,
        "sm_active_permille": 1000 * sm_active,
        "sm_occupancy_permille": 370 * sm_active,
        "tensor_active_permille": 1000 * np.minimum(tensor, sm_active),
        "dram_active_permille": 1000 * dram,
        "pcie_tx_mib_per_s": exchanged + 25 * spinning + 10 * work,
        "pcie_rx_mib_per_s": exchanged + 68 * spinning + 3.5 * shape["read_mib_per_s"] * work,
        "nvlink_tx_mib_per_s": nvlink,
        "nvlink_rx_mib_per_s": nvlink,
    }


def _counters(seen: RowBuilder) -> tuple[Array, Array, Array]:
    """SM activity, tensor activity and memory bandwidth. Waiting lowers all alike; a phase changes their ratios."""
    seating, shape, job = seen.seating, seen.seating.gpu, seen.seating.job
    draws = seen.plan.random("offsets of GPUs").exponential(size=len(seating.gpu_job))
    offset = shape["gpu_offset"] * np.maximum(1 - draws, LOWEST_OFFSET)
    mix = 1 + job["job_noise"] * seen["kernel_mix"]
    # A server that has more requests makes larger batches, which need more arithmetic for each byte.
    batching = np.where(job["kind"] == "service", 0.5 + 0.5 * seen["pace"], 1)

    def level(name: str, factor: Array | float = 1) -> Array:
        by_job = job[f"{name}_active"] * np.where(seen["in_phase"], job[f"phase_{name}"], 1) * mix * factor
        return np.asarray(by_job[:, seating.gpu_job])

    # Half of the noise's variance is common to the three counters.
    spread = shape["gpu_noise"] / np.sqrt(2)
    common = 1 + spread * seen.noise(seen["work"])
    work = seen["work"] * common * (1 + SHARED_OFFSET * offset)
    return (
        seen.noisy(seen["computing"] * common * level("sm") * (1 + offset), spread),
        seen.noisy(work * level("tensor", batching) / seen["clock"], spread),
        np.minimum(seen.noisy(work * level("dram"), spread), 1),
    )
