"""Every signal by name, and `Signals`, which holds their values."""

import numpy as np

from stallscope_correlator.analysis.signals import gpu, network, storage, workload
from stallscope_correlator.analysis.signals.arrays import Floats

GROUPS = (*gpu.GROUPS, *workload.GROUPS, *storage.GROUPS, *network.GROUPS)
GROUP_OF = {name: group for group in GROUPS for name in group.signals}

UNEVENNESS = "gpu_lead", "node_lead", "gpu_lag", "node_lag", "activity_spread"
"""Their squares are signals too, so that a job's normal says how far each rises by chance."""

COMPUTED = {
    # By jobs.py.
    "computing": "",
    "activity": "",
    "power": "power: {:,.0f} W",
    "lately_idle": "",
    "gpus": "",
    "gpus_in_use": "GPUs on which it has a process: {:,.0f}",
    "nodes": "",
    "coverage": "share of the job's GPUs that were measured: {:.0%}",
    "on_demand": "",
    "best_pcie_mib": "",
    "written_mib": "the job's writes: {:,.0f} MiB/s",
    # By peers.py.
    "gpu_lead": "lead of its busiest GPU over the next, in activity: {:.0%}",
    "node_lead": "lead of its busiest node over the next, in activity: {:.0%}",
    "gpu_lag": "time in which one GPU alone is idle: {:.0%}",
    "node_lag": "time in which one node's GPUs alone are idle: {:.0%}",
    "activity_gap": "gap in activity between its busiest GPU and the mean: {:.0%}",
    "activity_spread": "gap in activity between its busiest GPU and the mean, second by second: {:.0%}",
    "leaders_excess": "",
    "numa_split": "",
    **{f"{name}_squared": "" for name in UNEVENNESS},
    # By the comparison with the job's normal.
    "stopped_share": "",
    "slowdown": "share of the clock that is held back: {:.0%}",
}
"""The signals that no single table gives, with their labels."""

LABELS = {name: signal.label for group in GROUPS for name, signal in group.signals.items()} | COMPUTED
NAMES = list(LABELS)
INDEX = {name: place for place, name in enumerate(NAMES)}


class Signals:
    """Each signal is an attribute. `values` has the signals along its first axis."""

    def __init__(self, values: Floats) -> None:
        self.values = values

    @classmethod
    def unmeasured(cls, *shape: int) -> "Signals":
        return cls(np.full((len(NAMES), *shape), np.nan, np.float32))

    def __getattr__(self, name: str) -> Floats:
        row: Floats = self.values[INDEX[name]]
        setattr(self, name, row)  # Rules ask for the same few over and over.
        return row
