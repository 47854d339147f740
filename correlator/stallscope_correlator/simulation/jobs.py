"""Simulated jobs: the workload of each, its GPUs, and when it runs."""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from stallscope_correlator.simulation.cluster import Array, Cluster

NEVER = 1e9
IDS_PER_SITE = 10_000


class JobShape(msgspec.Struct, frozen=True, kw_only=True):
    """A job's workload. A share is a fraction of `step_s`, unless it says otherwise."""

    name: str = ""
    kind: Literal["batch", "service", "interactive"] = "batch"
    nodes: int = 1
    gpus_per_node: int = 8
    straddles: bool = False
    """Whether its GPUs on its first node are on both CPU sockets."""
    start_s: float = 0
    lifetime_s: float = NEVER
    """After that, and `vacant_s`, another job of the same shape starts on its GPUs."""
    vacant_s: float = 30
    startup_s: float = 15

    sm_active: float = 0.97
    tensor_active: float = 0.6
    dram_active: float = 0.3
    dynamic_w: float = 1000
    """What it would draw above idle at the highest clock, if there were no limit."""
    memory_bound: float = 0.1
    memory_mib: float = 60_000
    """It and `dynamic_w` are on an H200, and are scaled for other models."""
    gpu_offset: float = 0.01
    """The spread of lasting differences in SM activity between its GPUs."""
    gpu_noise: float = 0.02
    """The spread of each GPU's activity around the job's, from second to second."""
    job_noise: float = 0.025
    """The spread of the whole job's activity from second to second."""
    bystander_gpus: int = 0
    """On so many of its GPUs, a process of no job holds a little memory."""

    synchronous: bool = True
    step_s: float = 0.5
    """The computing between two collectives."""
    unevenness: float = 0.01
    exchange: float = 0
    """The share that its collective takes on a healthy fabric."""
    hidden: float = 0.6
    """The part of the exchange that overlaps computing."""
    nvlink: float = 0.03
    spins: bool = True
    """Whether a rank waits for its peers in a kernel, as with NCCL, or asleep on the CPU."""
    spin_sm_active: float = 0.015
    """The share of the SMs that such a kernel takes: one SM for each of NCCL's channels."""
    stages: int = 1
    """Of a pipeline. The last has `stage_skew` more work than the first, and each waits for the others for `bubble`."""
    stage_skew: float = 0
    bubble: float = 0
    host_work: float = 0
    """The share for which the GPU is idle in each step, while the main thread works."""
    main_thread: float = 0.95
    """The part of a CPU that the main thread uses while the job computes."""
    copy: float = 0.005
    launch: float = 0.3
    """The share for which the main thread needs a CPU to keep the GPU fed."""
    demand: float = 0
    demand_swing: float = 0
    """A job that is not synchronous is busy for the share `demand` of the time, which varies by this spread."""

    loader_cpu: float = 0.02
    loader_io: float = 0.002
    read_mib_per_s: float = 8
    request_kib: float = 1024
    prefetch_s: float = 2
    local_data: bool = False
    mount: int = 0
    checkpoint_every_s: float = NEVER
    checkpoint_s: float = 10
    sharded: bool = True
    """Whether every rank writes its part of a checkpoint. If not, the others wait for the first."""

    phase_every_s: float = NEVER
    """A second kind of work, such as evaluation or generation, takes about `phase_s` of each such period."""
    phase_s: float = 20
    phase_sm: float = 1
    """It and the next five are factors on the job's usual values."""
    phase_tensor: float = 1
    phase_dram: float = 1
    phase_power: float = 1
    phase_exchange: float = 0
    phase_input: float = 1
    phase_host_work: float = 0
    phase_tail: float = 0
    """In this last part of the phase the GPUs finish one by one, as when answers differ in length."""


class JobPlacement:
    """Which job has which GPU, as arrays. Free GPUs belong to a last job, which never starts.

    An allocation is one job's GPUs on one node. `job`, `allocation` and `gpu` hold `JobShape`'s fields as arrays.
    """

    def __init__(self, cluster: Cluster, shapes: Sequence[JobShape], gpu_job: Array) -> None:
        self.shapes = [*shapes, JobShape(start_s=NEVER)]
        self.gpu_job = gpu_job
        self._first_id = cluster.site * IDS_PER_SITE + 1000
        _, self.allocation_gpu, self.gpu_allocation, self.allocation_gpus = np.unique(
            gpu_job * cluster.nodes + cluster.gpu_node, return_index=True, return_inverse=True, return_counts=True
        )
        self.allocation_job, self.allocation_node = gpu_job[self.allocation_gpu], cluster.gpu_node[self.allocation_gpu]
        self.job_gpus = np.bincount(gpu_job, minlength=len(self.shapes))
        by_job = np.argsort(gpu_job, kind="stable")
        self.gpu_rank = np.argsort(by_job) - (self.job_gpus.cumsum() - self.job_gpus)[gpu_job]
        self.allocation_is_first = np.diff(self.allocation_job, prepend=-1) > 0
        self.job = {
            name: np.array([getattr(each, name) for each in self.shapes]) for name in JobShape.__struct_fields__
        }
        self.allocation = {name: values[self.allocation_job] for name, values in self.job.items()}
        self.gpu = {name: values[gpu_job] for name, values in self.job.items()}

    def ids(self, generation: Array) -> Array:
        """The scheduler's id of each job, given how many jobs ran on its GPUs before it."""
        return np.asarray(self._first_id + generation * len(self.shapes) + np.arange(len(self.shapes)), dtype=int)

    def highest(self, by_gpu: Array) -> Array:
        """The largest value of each job."""
        highest = np.zeros(len(self.shapes))
        np.maximum.at(highest, self.gpu_job, by_gpu)
        return highest

    def mean(self, by_gpu: Array) -> Array:
        return np.asarray(np.bincount(self.gpu_job, by_gpu, len(self.shapes)) / np.maximum(self.job_gpus, 1))

    def occupants(self, seconds: Array) -> tuple[Array, Array, Array]:
        """By second and job: how many jobs ran on its GPUs before, how long ago it started, and whether it runs."""
        generation, age = np.divmod(seconds[:, None] - np.ceil(self.job["start_s"]), self.job_period_s)
        return generation, age, (generation >= 0) & (age > 0) & (age <= np.ceil(self.job["lifetime_s"]))

    def timetable(self, seconds: Array) -> dict[str, Array]:
        """What each job is scheduled to do in each of these seconds."""
        job = self.job
        generation, age, running = self.occupants(seconds)
        worked = age - job["startup_s"]
        working = running & (worked > 0)
        # The sine makes each phase up to a fifth longer or shorter than the mean.
        period_s = job["phase_every_s"]
        left_s = -(worked + 0.09 * period_s * np.sin(2.3 * worked / period_s)) % period_s
        in_phase = working & (left_s < job["phase_s"])
        return {
            "generation": generation,
            "running": running,
            "started": np.clip(age / job["startup_s"], 0, 1) * running,
            "working": working,
            "checkpoint_due": working & (worked > 1) & (worked % job["checkpoint_every_s"] < 1),
            "phase_due": in_phase,
            "phase_left": np.where(in_phase, left_s / job["phase_s"], 1),
        }

    @property
    def job_period_s(self) -> Array:
        return np.asarray(np.ceil(self.job["lifetime_s"]) + np.ceil(self.job["vacant_s"]))
