"""Why a job fell short for some minutes. The rules for seconds need its own processes, which no exporter sees."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from stallscope_collector.sources.kernel.xid import describe

HOT_C = 83

MEASURES = ("tensor activity times clock", "SM activity times clock", "power above idle", "utilisation")
RESOLUTION = "from one-minute means in Prometheus: nothing under three minutes shows, nor the job's own processes"
LEAST_UNEXPLAINED = 0.25
NEVER_MEASURED = ("fresh_gpu_readings", "processes", "process_io", "wait_channels", "disks", "file_system_counters")
SIGNS = {"gpu_activity": "sm", "clock_reasons": "hot", "pressure": "io_pressure", "tcp": "resent", "rdma": "rdma_mbit"}


class Reading(NamedTuple):
    now: float
    normal: float

    @property
    def measured(self) -> bool:
        return not math.isnan(self.now)

    @property
    def rise(self) -> float:
        """How far a sign of waiting is above normal. With no normal, all of it counts."""
        return self.now - self.usual

    @property
    def usual(self) -> float:
        return 0 if math.isnan(self.normal) else self.normal

    @property
    def ratio(self) -> float:
        return self.now / self.normal if self.normal > 0 else math.nan

    def per(self, whole: "Reading") -> "Reading":
        return Reading(*(part / each if each > 0 else math.nan for part, each in zip(self, whole, strict=True)))

    def describe(self, subject: str, style: str) -> list[str]:
        """One line of evidence, if there is a reading. `style` is a format, such as `{:.0%}`."""
        against = "" if math.isnan(self.normal) else f" (normal {style.format(self.normal)})"
        return [f"{subject}: {style.format(self.now)}{against}"] if self.measured else []


class Finding(NamedTuple):
    cause: str
    confidence: float
    summary: str
    evidence: list[str]
    node: str | None = None
    gpu: str | None = None


class SlowPeriod:
    """A row of `spells.sql`."""

    def __init__(self, row: Mapping[str, Any]) -> None:
        self.row = row
        self.loss: float = row["loss"]
        self.stopped: bool = row["pace"] != "slow"

    def __getitem__(self, signal: str) -> Reading:
        values = (self.row[when] and self.row[when].get(signal) for when in ("now", "normal"))
        return Reading(*(math.nan if value is None else value for value in values))

    def waits(self, pressure: str) -> bool:
        return self[pressure].rise >= max(0.1, 0.25 * self.loss)

    def on_gpu(self, which: str, cause: str, confidence: float, how: str, evidence: list[str]) -> Finding:
        node, gpu, index = self.row[which]
        return Finding(cause, confidence, f"GPU {index or gpu} on {node} {how}", evidence, node, gpu)


def stall(spell: SlowPeriod) -> dict[str, object] | None:
    """Its row in `stalls`, if it is one."""
    row = spell.row
    if not (found := next((each for rule in RULES for each in rule(spell)), None)):
        return None
    size = [f"GPU work: {1 - spell.loss:.0%} of normal, by {MEASURES[row['measure'] - 1]}"] if row["measure"] else []
    return {
        "id": row["id"],
        "cause": found.cause,
        "start_time": row["start"],
        "end_time": row["end"],
        "detected_time": row["end"],
        "ongoing": False,
        "lost_fraction": round(spell.loss, 3),
        "lost_gpu_seconds": round(row["lost_gpu_s"], 1),
        "gpus": row["gpus"],
        "confidence": found.confidence,
        "summary": found.summary,
        "culprits": [found.node] if found.node else [],
        "part_kind": "gpu" if found.gpu else found.node and "node",
        "part": found.gpu or found.node,
        "evidence": [*size, *found.evidence, RESOLUTION],
        "not_measured": [*(name for name, signal in SIGNS.items() if not spell[signal].measured), *NEVER_MEASURED],
    }


def _hardware(spell: SlowPeriod) -> Iterator[Finding]:
    if code := spell.row["xid"]:
        yield spell.on_gpu("faulty_gpu", "hardware", 0.8, "reported a fault", [f"Xid {code}: {describe(code).meaning}"])
    if spell["damaged"].now > 0:
        yield spell.on_gpu("faulty_gpu", "hardware", 0.8, "has uncorrected memory errors", ["their count rose"])
    if not spell.stopped and (lanes := spell["pcie_width"]).ratio <= 0.75:
        yield spell.on_gpu("faulty_gpu", "hardware", 0.7, "has lost PCIe lanes", lanes.describe("lanes", "{:.0f}"))


def _clocks(spell: SlowPeriod) -> Iterator[Finding]:
    if spell.stopped or not (clock := spell["clock_mhz"]).ratio <= 1 - 0.3 * spell.loss:
        return
    fell, hot = clock.describe("SM clock", "{:,.0f} MHz"), spell["hot"]
    if spell["braked"].now >= 0.3:
        yield spell.on_gpu("slowest_gpu", "power", 0.8, "is slowed by the power brake", fell)
    if hot.now >= 0.3 or (not hot.measured and spell["slowest_c"].now >= HOT_C):
        evidence = spell["slowest_c"].describe("temperature", "{:.0f} °C") + fell
        yield spell.on_gpu("slowest_gpu", "thermal", 0.8 if hot.measured else 0.55, "is slowed by heat", evidence)
    if (limit := spell["limit_w"]).ratio <= 0.95:
        evidence = limit.describe("power limit", "{:,.0f} W") + fell
        yield spell.on_gpu("slowest_gpu", "power", 0.8, "has a lowered power limit", evidence)


def _host(spell: SlowPeriod) -> Iterator[Finding]:
    for signal, subject, cause, summary in (
        ("memory_pressure", "memory", "memory", "short of host memory"),
        ("io_pressure", "I/O", "storage", "waiting for storage"),
        ("cpu_pressure", "CPU", "cpu", "waiting for CPUs"),
    ):
        # Ranks that spin in a collective raise the CPU pressure themselves, and an idle job may be preparing its data.
        if not spell.waits(signal) or (cause == "cpu" and (spell.stopped or not spell["busy"].ratio < 0.99)):
            continue
        evidence = spell[signal].describe(f"the node's {subject} pressure", "{:.0%}")
        if cause == "storage" and spell.stopped:
            yield Finding("unknown", 0.3, "stopped for I/O, which may be reads or its own checkpoint", evidence)
        yield Finding(cause, 0.55, summary, evidence, spell.row["pressed_node"] if spell.row["nodes"] == 1 else None)


def _network(spell: SlowPeriod) -> Iterator[Finding]:
    rate, wait, resent = spell["rdma_mbit"], spell["transmit_wait"], spell["resent"]
    evidence = [
        *(rate.describe("rate of its slowest RDMA port", "{:,.0f} Mbit/s") if rate.ratio <= 0.6 else []),
        *(wait.describe("transmit wait for each KiB sent", "{:,.1f} ticks") if wait.now > 5 * wait.normal + 1 else []),
        *(resent.describe("TCP segments sent again", "{:.1%}") if resent.rise >= 0.01 and not rate.measured else []),
    ]
    if evidence and spell.row["nodes"] > 1 and not spell.stopped:
        yield Finding("network", 0.55, "waiting for the network", evidence)


def _symptoms(spell: SlowPeriod) -> Iterator[Finding]:
    evidence = spell["busy"].describe("utilisation", "{:.0%}") + spell["power_w"].describe("power", "{:,.0f} W")
    if spell.row["pace"] == "idle":
        yield Finding("idle", 0.7, "holding its GPUs and not using them", evidence)
    if spell.stopped and spell["busy"].now >= 0.5:
        yield Finding("hang", 0.5, "hung: busy, but making no progress", evidence)
    if spell.loss >= LEAST_UNEXPLAINED and not spell.row["on_demand"]:
        yield Finding("unknown", 0.15, "slow for no reason that was measured", evidence)


RULES = _hardware, _clocks, _host, _network, _symptoms
"""The most direct evidence first."""
