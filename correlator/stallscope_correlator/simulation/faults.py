"""The faults that can be injected. Each sets one parameter of the physics, its knob, on some parts for some time."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stallscope_correlator.simulation.cluster import Array, Cluster


class Knob(NamedTuple):
    cause: str
    level: str
    """The kind of part that has this knob. The knob is 0 on a healthy part."""
    gradual: bool = True
    hard: bool = False
    """Whether the hardware reports the failure at once."""


KNOBS = {
    "heat_sink": Knob("thermal", "gpu"),  # Kelvin per watt added.
    "hot_air": Knob("thermal", "node"),  # Kelvin added at the inlet.
    "lost_flow": Knob("thermal", "node"),  # Share of the coolant's flow that is lost.
    "brake": Knob("power", "gpu", gradual=False),  # Share of the clock that is lost.
    "lowered_limit": Knob("power", "gpu", gradual=False),  # Share of the power limit that is lost.
    "lowered_clock": Knob("power", "gpu", gradual=False),  # Share of the clock that is lost to a setting.
    "feed_rivals": Knob("power", "feed"),  # Other load, as a share of the rating.
    "lost_gpu": Knob("hardware", "gpu", gradual=False, hard=True),
    "uncorrectable": Knob("hardware", "gpu", gradual=False, hard=True),
    "firmware_timeout": Knob("hardware", "gpu", gradual=False, hard=True),
    "correctable": Knob("hardware", "gpu"),  # Share of time added by correcting memory errors.
    "lost_lanes": Knob("hardware", "gpu", gradual=False),  # Share of the PCIe lanes that are lost.
    "nvlinks_down": Knob("hardware", "gpu", gradual=False),  # The number of links that are down.
    "lost_rate": Knob("network", "port", gradual=False),  # Share of the link's rate that is lost.
    "link_errors": Knob("network", "port"),  # Share of the traffic that is sent again.
    "link_down": Knob("network", "port", gradual=False, hard=True),
    "traffic_rivals": Knob("network", "uplink"),  # Other traffic, in multiples of the uplink's capacity.
    "tcp_collectives": Knob("network", "gpu", gradual=False),  # Share of the Ethernet's rate that they reach.
    "slow_mount": Knob("storage", "mount"),  # Bandwidth is divided by one more than this.
    "slow_server": Knob("storage", "server"),
    "slow_disk": Knob("storage", "node"),
    "hung_mount": Knob("storage", "mount", gradual=False),
    "slow_writes": Knob("checkpoint", "mount", gradual=False),
    "cpu_rivals": Knob("cpu", "node"),  # Other runnable threads for each CPU.
    "cpu_quota": Knob("cpu", "gpu", gradual=False),  # Share of the time for which the cgroup is held back.
    "slow_loaders": Knob("cpu", "gpu"),  # CPU time added to a batch, in steps.
    "far_memory": Knob("cpu", "gpu", gradual=False),  # Time added, in steps, by crossing to the other socket.
    "reclaim": Knob("memory", "node"),  # Time added, in steps, by waiting for pages.
    "drag": Knob("straggler", "gpu"),  # Share by which the same kernels take longer.
    "pause": Knob("straggler", "gpu"),  # Steps for which the rank does nothing.
    "extra_work": Knob("imbalance", "gpu"),  # Share of work taken over from the other ranks.
    "uneven_work": Knob("imbalance", "gpu"),  # The same, but drawn anew in each step.
    "stuck": Knob("hang", "gpu", gradual=False),  # The rank never reaches the collective.
    "exited": Knob("hang", "gpu", gradual=False),  # The rank's process is gone, and its peers wait for it.
    "deadlock": Knob("hang", "gpu", gradual=False),  # The collective never ends.
    "asleep": Knob("idle", "gpu", gradual=False),
}


@dataclass(frozen=True)
class FaultTarget:
    """The smallest part at fault. It has no kind where the fault is the job's own."""

    kind: str | None
    name: str | None
    gpus: Array
    """The GPUs that are in the part, or depend on it."""
    shared: Array | None = None
    """Its uplinks, mounts, servers or feeds."""
    aggressor: int | None = None
    blames_nodes: bool = True

    def indexes(self, cluster: Cluster, level: str) -> Array:
        if self.shared is not None:
            return self.shared
        gpu_part = {"gpu": np.arange(len(cluster.gpu_node)), "node": cluster.gpu_node, "port": cluster.gpu_port}
        return np.unique(gpu_part[level][self.gpus])


@dataclass(frozen=True)
class Fault:
    knob: str
    target: FaultTarget
    strength: float
    start_s: float
    end_s: float
    ramp_s: float = 0
    on_s: float = 1
    off_s: float = 0
    """A recurring fault is absent for this long after each `on_s`."""

    def level(self, seconds: Array) -> Array:
        age = seconds - self.start_s
        present = (age > 0) & (seconds <= self.end_s) & (age % (self.on_s + self.off_s) < self.on_s)
        grown = np.clip(age / self.ramp_s, 0, 1) if self.ramp_s and KNOBS[self.knob].gradual else 1
        return np.asarray(self.strength * present * grown)


def settings(cluster: Cluster, faults: Iterable[Fault], seconds: Array) -> dict[str, Array]:
    """The value of every knob, by second and part."""
    knobs = {
        name: np.broadcast_to(np.zeros(len(cluster.names[knob.level])), (len(seconds), len(cluster.names[knob.level])))
        for name, knob in KNOBS.items()
    }
    for fault in faults:
        knobs[fault.knob] = values = knobs[fault.knob].copy()
        values[:, fault.target.indexes(cluster, KNOBS[fault.knob].level)] += fault.level(seconds)[:, None]
    return knobs
