"""Where each simulated job's GPU time really went.

Some time has two right answers, so each state gets the least and the most that a right ledger may book. A kernel that
fills half of the SMs is all `working`, or half `underused`. A collective that a healthy fabric does not hide is
`underused` or `network`. A fault takes the computing that it prevents, or also the usual waiting that went with it.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from stallscope_correlator.simulation.faults import KNOBS

TRULY_WAITS = 0.05
"""The least share of its time for which a job must wait for a cause before a notice of that is right."""


@dataclass
class TrueLedger:
    began: int = 0
    gpu_seconds: dict = field(default_factory=lambda: defaultdict(partial(np.zeros, 2)))
    """The least and the most, by job and state."""
    routine: dict = field(default_factory=dict)
    """By job and cause: the share of each second for which the job waits for it, with no fault."""

    def waits_for(self, job, cause, start, end):
        shares = self.routine.get((job, cause), np.zeros(0))[
            max(int(start) - self.began, 0) : int(end) - self.began + 1
        ]
        return len(shares) > 0 and shares.mean() >= TRULY_WAITS


def by_job(plan, history):
    """The quantities of a history that the ledger needs, by second and job. They are small enough to keep."""
    placement, job = plan.placement, plan.placement.job

    def mean(values, part_job):
        members = np.eye(len(placement.shapes))[part_job]
        return values @ (members / np.maximum(members.sum(axis=0), 1))

    on_cpu = mean(history["batch_cpu"] / (history["batch_cpu"] + history["batch_io"]), placement.allocation_job)
    return {name: history[name] for name in ("generation", "running", "working", "saving")} | {
        "computing": mean(history["computing"], placement.gpu_job),
        "sm_active": job["sm_active"] * np.where(history["in_phase"], job["phase_sm"], 1),
        "cpu": history["input_wait"] * on_cpu,
        "storage": history["input_wait"] * (1 - on_cpu),
        "network": history["network_wait"],
    }


def true_ledger(plan, reference, actual, losses):
    """`reference` and `actual` are `by_job` of the run without its faults and with them."""
    saving, causes = actual["saving"], [KNOBS[fault.knob].cause for fault in plan.faults]
    # What a storage fault adds to a checkpoint is that fault's loss.
    checkpoint = saving & (reference["saving"] | ("storage" not in causes))
    stepping = reference["working"] & ~checkpoint
    lost = [np.clip(each, 0, 1) * stepping for each in losses]
    kept = np.maximum(stepping - sum(lost), 0)
    computing = np.where(reference["saving"], 1, reference["computing"])
    filled = computing * np.minimum(reference["sm_active"], 1)
    cpu, storage, network = (reference[cause] for cause in ("cpu", "storage", "network"))
    starting = reference["running"] & ~reference["working"]
    # A power-capped GPU clocks up while it waits, so it needs less time for the work that a fault leaves.
    sped_up = np.maximum(kept * filled - actual["computing"] * np.minimum(actual["sm_active"], 1), 0) * (sum(lost) > 0)
    usual_waiting = sum(lost) * (1 - filled)
    shares = [
        ("working", kept * filled - sped_up, kept * computing),
        ("underused", kept * (1 - computing - cpu - storage - network), kept * (1 - filled - cpu - storage)),
        ("underused", 0 * kept, usual_waiting),
        ("cpu", kept * cpu, stepping * cpu),
        ("storage", kept * storage, stepping * storage),
        ("network", 0 * kept, stepping * network),
        ("checkpoint", checkpoint, checkpoint),
        ("startup", starting, starting),
        *((cause, each * filled, each + sped_up * (each > 0)) for cause, each in zip(causes, lost, strict=True)),
    ]
    routine = {"cpu": cpu, "storage": storage, "network": network, "checkpoint": saving, "startup": starting}
    ledger, ids = TrueLedger(plan.began), plan.placement.ids(reference["generation"])
    for slot, gpus in enumerate(plan.placement.job_gpus):
        for job in np.unique(ids[reference["running"][:, slot], slot]):
            own = ids[:, slot] == job
            for state, least, most in shares:
                ledger.gpu_seconds[str(job), state] += gpus * np.array([least[own, slot].sum(), most[own, slot].sum()])
            for cause, waits in routine.items():
                if waits[own, slot].any():
                    ledger.routine[str(job), cause] = (waits[:, slot] * own).astype(np.float32)
    return ledger


def excess(booked, least, most):
    """How far a booked amount lies outside its right range."""
    return booked - min(max(booked, least), max(least, most))
