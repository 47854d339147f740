"""A GPU's utilisation, activity counters and traffic, with the noise that real multi-GPU traces have."""

import numpy as np

from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, LINE_MBIT_PER_S, Array
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder

LINE_MIB_PER_S = LINE_MBIT_PER_S * 1e6 / 8 / 2**20
LOWEST_OFFSET = -2.5
"""In spreads. Real GPUs lie just above their job's mean, but for a few that lie up to this far below it."""
SHARED_OFFSET = 0.3
"""The part of a GPU's lasting offset in SM activity that its tensor activity and memory bandwidth have too."""


def activity(builder: RowBuilder) -> dict[str, Array]:
    """A rank that waits in a collective reads 100 % utilisation, with few SMs active and no tensor work."""
    shape = builder.placement.gpu
    spinning = builder["waiting"] * shape["spins"]
    busy = np.clip(builder["computing"] + spinning, 0, 1)
    sm_active, tensor, dram = _counters(builder)
    readings = {
        # Utilisation covers only the last sixth of the second.
        "utilisation_pct": 100 * np.clip(busy + 1.1 * busy * (1 - busy) * builder.noise(busy), 0, 1),
        "memory_utilisation_pct": np.minimum(130 * dram, 100),
    }
    if not builder.cluster.gpu_specification.activity_counters:
        return readings
    sm_active = np.clip(sm_active + shape["spin_sm_active"] * spinning, 0, busy)
    work = builder["work"]
    exchanged = builder["gpu_sent"] * (LINE_MIB_PER_S * builder.cluster.rails / GPUS_PER_NODE)
    nvlink = work * (shape["nvlink"] * 400_000 * (builder.placement.job_gpus[builder.placement.gpu_job] > 1))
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


def _counters(builder: RowBuilder) -> tuple[Array, Array, Array]:
    """SM activity, tensor activity and memory bandwidth. Waiting lowers all alike; a phase changes their ratios."""
    placement, shape, job = builder.placement, builder.placement.gpu, builder.placement.job
    draws = builder.plan.random("offsets of GPUs").exponential(size=len(placement.gpu_job))
    offset = shape["gpu_offset"] * np.maximum(1 - draws, LOWEST_OFFSET)
    mix = 1 + job["job_noise"] * builder["kernel_mix"]
    # A server that has more requests makes larger batches, which need more arithmetic for each byte.
    batching = np.where(job["kind"] == "service", 0.5 + 0.5 * builder["pace"], 1)

    def level(name: str, factor: Array | float = 1) -> Array:
        by_job = job[f"{name}_active"] * np.where(builder["in_phase"], job[f"phase_{name}"], 1) * mix * factor
        return np.asarray(by_job[:, placement.gpu_job])

    # Half of the noise's variance is common to the three counters.
    spread = shape["gpu_noise"] / np.sqrt(2)
    common = 1 + spread * builder.noise(builder["work"])
    work = builder["work"] * common * (1 + SHARED_OFFSET * offset)
    return (
        builder.noisy(builder["computing"] * common * level("sm") * (1 + offset), spread),
        builder.noisy(work * level("tensor", batching) / builder["clock"], spread),
        np.minimum(builder.noisy(work * level("dram"), spread), 1),
    )
