"""Combines the signals of each job's devices into the job's own."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stallscope_correlator.analysis.allocation.members import JobMembers, Members
from stallscope_correlator.analysis.allocation.processes import LONGEST_GAP_S
from stallscope_correlator.analysis.signals import exporter_delay, gpu, peers
from stallscope_correlator.analysis.signals.arrays import (
    Floats,
    Grouping,
    Ints,
    Mask,
    by_block,
    delayed,
    in_any_second,
    in_short_gaps,
    mean_along,
    measured,
    moving_max,
    moving_mean,
    otherwise,
)
from stallscope_correlator.analysis.signals.catalogue import GROUPS, INDEX, Signals
from stallscope_correlator.analysis.signals.declaration import BLOCK_S, SignalGroup
from stallscope_correlator.analysis.signals.grid import Grid, key_of
from stallscope_correlator.analysis.signals.readings import SERIES, Readings
from stallscope_correlator.analysis.signals.storage import MOUNTS_IN_USE

FROZEN_S = 30
"""A busy GPU whose readings stay identical for this long is not being measured."""
FROZEN_EXPORTER_S = 150
"""Five of an exporter's usual refreshes."""


class JobSignals:
    """Arrays by job and block, or by job and second."""

    def __init__(self, readings: Readings, members: JobMembers, scheduled: pl.DataFrame, since: int) -> None:
        """`scheduled` has `job`, `job_gpus` and `on_demand`. The seconds before `since` are only context."""
        # Apart from GPUs' signals, one earlier block is enough, unless they must be delayed to match an exporter.
        first = members.seconds.start if readings.has_cached_gpus else since - BLOCK_S
        self._recent = range(first, members.seconds.stop)
        self._recent_blocks = slice((first - members.seconds.start) // BLOCK_S, None)
        self._readings, self._members = readings, members
        self._pairs: dict[SignalGroup, tuple[Ints, NDArray[np.uint64], Mask]] = {}
        self.blocks = Signals.unmeasured(len(members.jobs), len(members.seconds) // BLOCK_S)
        self._add_gpus(scheduled)
        for group in GROUPS:
            if group is not gpu.GPU:
                self._add(group)
        exporter_delay.align(self.blocks)
        # Writes land in the page cache at once, and most of the waiting for them may fall into the next block.
        blocks = self.blocks
        blocks.written_mib[:] = moving_max(np.fmax(blocks.process_written_mib, blocks.cgroup_written_mib), 1)
        blocks.tasks_read_s[:] = -moving_max(-otherwise(blocks.tasks_read_s, 0), 1)

    def devices_of(self, job: int, group: SignalGroup, block: int) -> NDArray[np.uint64]:
        """The keys of the devices that the job's signals of this group came from."""
        if group not in self._pairs:
            return np.empty(0, np.uint64)
        jobs, keys, mask = self._pairs[group]
        own = slice(*jobs.searchsorted(np.array((job, job + 1), jobs.dtype)))  # Another type would copy `jobs`.
        return keys[own][mask[own, block]]

    def _add_gpus(self, scheduled: pl.DataFrame) -> None:
        readings, members = self._readings, self._members
        gpus = members.gpus
        of_gpus, series = (readings.grid(group, members.seconds).of(gpus.rows) for group in (gpu.GPU, SERIES))
        values, seconds = of_gpus.values, series.values
        computing = seconds[..., series.names.index("computing")]
        is_read = gpus.mask & measured(computing) & ~(self._frozen(of_gpus["reading_age_s"]) & (computing > 0))
        self.is_measured = gpus.mask & (is_read | in_short_gaps(is_read, LONGEST_GAP_S))
        """For each of `members.gpus` and each second."""

        # GPUs that a job leaves empty say nothing about those that it uses, unless they are lost.
        is_used = gpus.rows["is_used"].to_numpy()[:, None]
        in_use = gpus.by_job.sum(gpus.mask & is_used)
        is_lost = np.repeat(of_gpus["lost"] > 0, BLOCK_S, axis=1)
        self.is_spare = ~is_used & ~is_lost & (in_use > 0)[gpus.by_job.group_of_row]
        counts = self.is_measured & ~self.is_spare
        seconds[~(is_read & counts)] = np.nan
        values[~in_any_second(is_read & counts)] = np.nan
        share = gpus.rows["share"].to_numpy()[:, None].astype(np.float32)
        self.gpu_seconds = by_block(gpus.by_job.sum(counts * share)).sum(2)
        """The GPU time in each block that the signals are about."""

        self.seconds = self._per_second(seconds, series.names, gpus.by_job.sum(counts) > 0)
        self._combine(gpu.GPU, values, gpus.by_job)
        self._fill_short_gaps()
        self.blocks.lately_idle[:] = moving_max(self.blocks.idle, 1)
        card_keys = gpus.rows.select(key_of("gpu")).to_series().to_numpy()
        self._pairs[gpu.GPU] = gpus.by_job.group_of_row, card_keys, in_any_second(gpus.mask)
        self.blocks.best_pcie_mib[:] = gpus.by_job.max(of_gpus["pcie_mib"])
        self._add_counts(by_block(in_use).max(2), by_block(gpus.by_job.sum(counts)).max(2), scheduled)
        activity = seconds[..., series.names.index("activity")]
        self.standouts = peers.compare(self.blocks, readings, members, activity, of_gpus["idle"])

    def _frozen(self, age_s: Floats) -> Mask:
        seconds, keys = self._members.seconds, self._members.gpus.rows["key"].to_numpy()
        grid = self._readings.grid(gpu.CHECKSUM, range(seconds.start - FROZEN_S, seconds.stop))
        checksums = grid["checksum"][grid.rows_of(keys)]
        changed = ~(np.abs(checksums - delayed(checksums, 1)) < 1e-3)
        unchanged = moving_max(changed.astype(np.float32), FROZEN_S // BLOCK_S - 1)[:, FROZEN_S // BLOCK_S :] == 0
        return np.repeat(unchanged & ((age_s == 0) | (age_s > FROZEN_EXPORTER_S)), BLOCK_S, axis=1)

    def _per_second(self, of_gpus: Floats, names: list[str], is_measured: Mask) -> dict[str, Floats]:
        means = self._members.gpus.by_job.mean(of_gpus)
        # One second may be any part of a step, so a gap takes the mean of several.
        gaps = is_measured & ~measured(means[..., 0])
        if (some := np.flatnonzero(gaps.any(1))).size:
            around = moving_mean(means[some], range(-LONGEST_GAP_S, LONGEST_GAP_S + 1))
            means[some] = np.where(gaps[some, :, None], around, means[some])
        series = {name: means[..., place] for place, name in enumerate(names)}
        for name in ("computing", "activity", "power"):
            self.blocks.values[INDEX[name]] = mean_along(by_block(series[name]), 2)
        return series

    def _fill_short_gaps(self) -> None:
        """A block that is measured only by the seconds around it has the GPU signals of the block before."""
        job, block = np.nonzero((self.gpu_seconds > 0)[:, 1:] & ~measured(self.blocks.busy)[:, 1:])
        signals = np.array([INDEX[name] for name in gpu.GPU.signals])[:, None]
        self.blocks.values[signals, job, block + 1] = self.blocks.values[signals, job, block]

    def _add(self, group: SignalGroup) -> None:
        grid = self._readings.grid(group, self._recent)
        if grid.devices.is_empty():
            return
        members, member_rows, device_rows = self._devices(group, grid)
        mask = members.mask[member_rows]
        mask = in_any_second(mask) if members is self._members.gpus else mask
        if group.valid_s:  # A fault can take the job's process off its GPU at once.
            mask = moving_max(mask.astype(np.float32), group.valid_s // BLOCK_S) > 0
        if group.owner == "mount":
            mask[:, self._recent_blocks] &= self._is_in_use(member_rows, grid.devices["file_system"][device_rows])
        self._pairs[group] = members.by_job.group_of_row[member_rows], grid.devices["key"].to_numpy()[device_rows], mask
        values = grid.take(device_rows)
        values[~mask[:, self._recent_blocks]] = np.nan
        self._combine(group, values, Grouping(members.by_job.group_of_row[member_rows], len(self._members.jobs)))

    def _devices(self, group: SignalGroup, grid: Grid) -> tuple[Members, Ints, Ints]:
        """Each pair of a job's member and a device that belongs to it."""
        if group.owner == "gpu":
            members, on = self._members.gpus, ["gpu"]
        elif group.owner == "workload":
            members, on = self._members.workloads, ["node", "workload"]
        else:
            by_workload = group.owner == "mount" or "workload" in group.belongs.meta.root_names()
            members, on = self._members.workloads if by_workload else self._members.nodes, ["node"]
        own, devices = (
            members.rows.with_row_index("member_row").lazy(),
            grid.devices.with_row_index("device_row").lazy(),
        )
        pairs = own.join(devices, on, maintain_order="left_right").filter(group.belongs)
        member_rows, device_rows = pairs.select("member_row", "device_row").collect(engine="in-memory")
        return members, member_rows.to_numpy(), device_rows.to_numpy()

    def _is_in_use(self, workload_rows: Ints, file_systems: pl.Series) -> Mask:
        """Where the agent may not see a job's files, any mount of the node could be the job's."""
        grid = self._readings.grid(MOUNTS_IN_USE, self._recent)
        pairs = self._members.workloads.rows[workload_rows].with_columns(file_systems)
        keys = pairs.select(key_of(*MOUNTS_IN_USE.device)).to_series().to_numpy()
        lists_any = self.blocks.mounts_listed[pairs["index"].to_numpy(), self._recent_blocks] > 0
        return np.asarray((grid["mounts_listed"][grid.rows_of(keys)] > 0) | ~lists_any)

    def _combine(self, group: SignalGroup, values: Floats, by_job: Grouping) -> None:
        for name, combine in (("max", by_job.max), ("min", by_job.min), ("mean", by_job.mean)):
            chosen = {place: each for place, each in enumerate(group.signals) if group.signals[each].combine == name}
            if chosen:
                combined = combine(values if len(chosen) == len(group.signals) else values.take(list(chosen), axis=2))
                signals = [INDEX[each] for each in chosen.values()]
                self.blocks.values[signals, :, -values.shape[1] :] = np.moveaxis(combined, 2, 0)

    def _add_counts(self, in_use: Floats, counted: Floats, scheduled: pl.DataFrame) -> None:
        members, blocks = self._members, self.blocks
        known = pl.DataFrame({"job": members.jobs}, {"job": pl.String}).join(
            scheduled, "job", "left", maintain_order="left"
        )
        self.began = known["began"].cast(pl.Float64).to_numpy()
        """When each job started, by its scheduler."""
        blocks.gpus[:], blocks.gpus_in_use[:] = counted, in_use
        blocks.nodes[:] = members.nodes.by_job.sum(members.nodes.mask)
        seen = by_block(members.gpus.by_job.sum(self.is_measured)).max(2)
        blocks.coverage[:] = np.minimum(seen / known["job_gpus"].to_numpy()[:, None], 1)
        blocks.on_demand[:] = known["on_demand"].fill_null(False).to_numpy()[:, None]
