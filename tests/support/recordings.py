"""The real recordings, and ways to edit them."""

import gzip
import json
import re
from dataclasses import dataclass
from pathlib import Path

from stallscope_correlator.app.replay import EXAMPLE, replay
from stallscope_correlator.serving.reports.results import results
from stallscope_correlator.store.query import open_views

FOLDER = Path(__file__).parents[1] / "recordings"
NCCL = "lm-nccl-network-peer-hang"
CHECKPOINT = "lm-power-cap-checkpoint-idle"
RESNET = "resnet-disk-and-cpu"
LOADER = "resnet-loader-bound-from-start"
GLOO = "gloo-fuse-stand-in-gpu"
"""Real PyTorch over Gloo on the CPU, with real faults and a real FUSE mount. Its GPU is the live test's stand-in."""
CAUSE_OF_FAULT = {
    "disk": "storage",
    "cpu-neighbour": "cpu",
    "preprocess": "cpu",
    "slow-peer": "straggler",
    **{fault: fault for fault in ("checkpoint", "network", "hang", "idle")},
}


def path_of(name):
    return EXAMPLE if name == NCCL else FOLDER / f"{name}.jsonl.gz"


@dataclass
class Fault:
    cause: str
    start: float
    end: float
    loss: float | None


def true_faults(name):
    """What was done to the job, and what its own step log says that it cost."""
    run = json.loads((FOLDER / f"{name}.run.json").read_text())

    def steps_per_second(phases):
        steps = sum(phase["start"] < step[0] <= phase["end"] for phase in phases for step in run["steps"])
        return steps / sum(phase["end"] - phase["start"] for phase in phases)

    healthy = [phase for phase in run["phases"] if phase["fault"] == "healthy"]
    return [
        Fault(
            cause, phase["start"], phase["end"], healthy and 1 - steps_per_second([phase]) / steps_per_second(healthy)
        )
        for phase in run["phases"]
        if (cause := CAUSE_OF_FAULT.get(phase["fault"]))
    ]


class Recording:
    """An editable copy. Times are seconds after its first tick."""

    def __init__(self, name, seconds=None):
        self.header, *self.ticks = map(json.loads, gzip.decompress(path_of(name).read_bytes()).splitlines())
        self.ticks = self.ticks[:seconds]
        self.began = self.ticks[0]["time_ns"] // 10**9

    def set_nvml(self, start, end, changes):
        """A change is a new value, or a function of the recorded one."""
        for tick in self.ticks[start:end]:
            [gpu] = tick["gpus"]
            gpu |= {name: change(gpu[name]) if callable(change) else change for name, change in changes.items()}
        return self

    def fail_nvml(self, start, end, code, names="."):
        failing = [name for name in self.ticks[-1]["gpus"][0] if re.search(names, name)]
        return self.set_nvml(start, end, {name: {"error": code} for name in failing})

    def without_files(self, pattern):
        for tick in self.ticks:
            tick["files"] = {path: text for path, text in tick["files"].items() if not re.search(pattern, path)}
        return self

    def write(self, path):
        lines = "".join(json.dumps(line) + "\n" for line in (self.header, *self.ticks))
        path.write_bytes(gzip.compress(lines.encode(), compresslevel=1))
        return path

    def replay(self, folder):
        replay([self.write(folder / "node.jsonl.gz")], folder / "data", startup_grace_s=600)
        with open_views(folder / "data") as views:
            return results(views)
