"""Books each GPU-millisecond that a job held exactly once, and makes the job's timeline."""

from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.allocation.members import JobMembers
from stallscope_correlator.analysis.signals.arrays import Floats, Grouping, Mask, by_block, measured, otherwise
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.jobs import JobSignals
from stallscope_correlator.analysis.stalls.following import Booking
from stallscope_correlator.analysis.stalls.stall import Stall

MOSTLY_WAITING = 0.5
"""In the timeline, a second outside a stall is named after what most of it was."""


class Activity(NamedTuple):
    """What the jobs did apart from their stalls, by job and block."""

    computing: Floats
    is_starting: Mask
    is_stopped: Mask
    progress: Floats
    """By job and second."""


class Ledger:
    def __init__(self, members: JobMembers, signals: JobSignals, activity: Activity, bookings: list[Booking]) -> None:
        self._members, self._signals, self._activity, self._bookings = members, signals, activity, bookings
        self._jobs = pl.Series("job", members.jobs, pl.String)

    def rows(self, seconds: range) -> pl.DataFrame:
        """By minute, job, node and state."""
        gpus, activity, blocks = self._members.gpus, self._activity, self._blocks(seconds)
        node = pl.coalesce("granted_node", "node").alias("node")
        place = gpus.rows.select(pl.struct("index", "node", "granted_node").rank("dense") - 1).to_series().to_numpy()
        places = gpus.rows.select("index", node)[np.unique(place, return_index=True)[1]]
        by_place, job = Grouping(place, len(places)), places["index"].to_numpy()
        share_ms = np.rint(gpus.rows["share"].to_numpy() * 1000)[:, None]

        def milliseconds(mask: Mask) -> Floats:
            return by_place.sum(by_block(mask)[:, blocks].sum(2) * share_ms)

        is_measured, is_spare = self._signals.is_measured, self._signals.is_spare
        held, used, spare = (
            milliseconds(mask) for mask in (gpus.mask, is_measured & ~is_spare, is_measured & is_spare)
        )
        causes, shares = self._stall_shares(blocks)
        stalled, is_starting = shares.sum(0), activity.is_starting[job, blocks]
        # A GPU that the job leaves empty is idle whatever its others do, unless a fault has stopped them all.
        joins_in = is_starting | (activity.is_stopped[job, blocks] & (stalled[job] > 0))
        booked = {
            (cause, chronic): np.floor(share[job] * (used + spare * joins_in) + 1e-3)
            for (cause, chronic), share in zip(causes, shares, strict=True)
        }
        left = used + spare * joins_in - sum(booked.values())
        working = np.minimum(np.rint(otherwise(activity.computing[job, blocks], 0) * used), left)
        idle = booked.get(("idle", False), 0) + spare * ~joins_in
        booked |= {
            ("working", False): working,
            ("startup", False): (left - working) * is_starting,
            ("underused", False): (left - working) * ~is_starting,
            ("idle", False): idle,
            ("unmeasured", False): held - used - spare,
        }
        minutes = np.arange(seconds.start, seconds.stop, BLOCK_S) // MINUTE * MINUTE
        times, firsts = np.unique(minutes, return_index=True)
        totals = np.add.reduceat(np.stack(list(booked.values())).astype(np.int64), firsts, axis=2)
        state, row, minute = np.nonzero(totals)
        states = pl.DataFrame(list(booked), {"state": pl.String, "chronic": pl.Boolean}, orient="row")[state]
        return states.with_columns(
            self._jobs[job[row]], places["node"][row], time=times[minute], gpu_ms=totals[state, row, minute]
        )

    def timeline(self, seconds: range) -> pl.DataFrame:
        blocks, activity, signals = self._blocks(seconds), self._activity, self._signals.blocks
        offset = self._members.seconds.start
        names = ["working", "underused", "startup"]
        waits = np.where(activity.is_starting[:, blocks], 2, 1) * (activity.computing[:, blocks] < MOSTLY_WAITING)
        states = np.repeat(waits.astype(np.uint8), BLOCK_S, axis=1)
        stalls: dict[int, tuple[int, Stall]] = {id(each.stall): (each.job, each.stall) for each in self._bookings}
        for row, stall in sorted(stalls.values(), key=lambda each: (not each[1].chronic, -each[1].rule_index)):
            names += [stall.cause] * (stall.cause not in names)
            stalled = slice(max(stall.start - seconds.start, 0), max(stall.end - seconds.start, 0))
            states[row, stalled] = names.index(stall.cause)
        own = slice(seconds.start - offset, seconds.stop - offset)
        job, second = np.nonzero(measured(self._signals.seconds["computing"][:, own]))
        block = blocks.start + second // BLOCK_S
        means = {"utilisation": signals.busy, "sm_active": signals.sm, "tensor_work": signals.tensor_work}
        numbers = {name: values[job, block].round(3) for name, values in means.items()}
        numbers["progress"] = activity.progress[:, own][job, second].round(3)
        return pl.DataFrame(numbers, nan_to_null=True).with_columns(
            self._jobs[job],
            time=seconds.start + second,
            state=pl.Series(names)[states[job, second]],
            gpus=signals.gpus[job, block].astype(np.int64),
        )

    def _blocks(self, seconds: range) -> slice:
        first = self._members.seconds.start
        return slice((seconds.start - first) // BLOCK_S, (seconds.stop - first) // BLOCK_S)

    def _stall_shares(self, blocks: slice) -> tuple[list[tuple[str, bool]], Floats]:
        """Each cause that occurs, and its share by job and block."""
        first = self._members.seconds.start // BLOCK_S + blocks.start
        causes: dict[tuple[str, bool], int] = {}
        entries = [
            (causes.setdefault((stall.cause, stall.chronic), len(causes)), job, block - first, share)
            for job, block, share, stall in self._bookings
            if 0 <= block - first < blocks.stop - blocks.start
        ]
        shares = np.zeros((len(causes), len(self._members.jobs), blocks.stop - blocks.start))
        if entries:
            *at, share = zip(*entries, strict=True)
            np.add.at(shares, tuple(at), share)
        return list(causes), shares / np.maximum(shares.sum(0), 1)


def silences(spans: pl.DataFrame) -> pl.DataFrame:
    """With no scheduler to ask, a long silence is booked when it ends with the same job on the GPU."""
    gaps = spans.filter(col("was_held"), col("seen_until") < col("since"), col("granted_node").is_null())
    minutes = pl.int_ranges(col("seen_until") // MINUTE * MINUTE, "since", MINUTE)
    lasted_s = pl.min_horizontal("since", col("time") + MINUTE) - pl.max_horizontal("seen_until", "time")
    return (
        gaps.unique(["gpu", "job", "since"])
        .with_columns(time=minutes)
        .explode("time")
        .group_by("time", "job", "node", settled=col("since") // MINUTE * MINUTE + MINUTE)
        .agg(gpu_ms=(lasted_s * (col("share") * 1000).round()).sum().cast(pl.Int64))
        .with_columns(state=pl.lit("unmeasured"), chronic=False)
    )
