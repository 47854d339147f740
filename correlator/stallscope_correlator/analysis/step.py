"""One step of analysis: a state and some rows give the next state and results. Only the data's time counts.

Live, late, replayed and reanalysed rows all take this step, for all jobs or for some.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
import polars as pl
from polars import col

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis import ledger
from stallscope_correlator.analysis.allocation import holdings
from stallscope_correlator.analysis.allocation.grants import Grants
from stallscope_correlator.analysis.allocation.members import JobMembers
from stallscope_correlator.analysis.culprits.search import CulpritSearch
from stallscope_correlator.analysis.signals import exporter_delay, peers
from stallscope_correlator.analysis.signals.arrays import Mask, by_block
from stallscope_correlator.analysis.signals.catalogue import Signals
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.jobs import JobSignals
from stallscope_correlator.analysis.signals.readings import Readings
from stallscope_correlator.analysis.stalls.following import Claimed, FleetTracker
from stallscope_correlator.analysis.stalls.judge import judge
from stallscope_correlator.analysis.stalls.verdicts import Examiner, Findings
from stallscope_correlator.analysis.state import State
from stallscope_correlator.store.schemas import RESULTS, TIME

CONTEXT_S = peers.SEVERAL_STEPS_S
CACHED_CONTEXT_S = 2 * exporter_delay.LONGEST_PERIOD_S
"""How far a step looks back before its state's time, without and with GPUs that are seen through a cache."""

_STALLS = {
    name: pl.Int64() if dtype == TIME else dtype
    for name, dtype in RESULTS["stalls"].items()
    if name not in ("rules_version", "cluster", "attempt")
}

Time = TypeVar("Time", int, pl.Expr)
Results = dict[str, pl.DataFrame]
"""By table. `job` is the job's key, and each row has the end of the minute in which it became final as `settled`."""


@dataclass(frozen=True)
class StepInputs:
    readings: Readings
    """Of at least the nodes of the jobs that are analysed."""
    fleet: Readings
    """Of all nodes, for the search for culprits."""
    startup_grace_s: int
    choose: Callable[[pl.DataFrame], Collection[str]] | None = None
    """Given who held which GPU, the jobs to analyse beside those of the state. By default, all."""
    findings: Findings = field(default_factory=dict)
    urgent_work: AbstractContextManager[object] = field(default_factory=nullcontext)
    """A lock that is held during work which this step must not slow down."""


class Step(NamedTuple):
    states: list[State]
    final: Results
    """Up to the last state's time."""
    provisional: Results
    """From there on, as it stands for now."""


def advance(state: State, inputs: StepInputs, keep_at: Sequence[int], until: int, *, provisional: bool = False) -> Step:
    """Judge the seconds up to `until`, and keep the state at each of some whole blocks, in order."""
    with np.errstate(all="ignore"):  # NaN is how a value that was not measured spreads.
        return _Stepping(state, inputs, until).run(keep_at, provisional)


class _Stepping:
    def __init__(self, state: State, inputs: StepInputs, until: int) -> None:
        self._inputs, self._start, self._until = inputs, state.until, until
        readings, end = inputs.readings, -(-until // BLOCK_S) * BLOCK_S
        readings.processes(range(state.until - CONTEXT_S, end))
        seconds = range(state.until - (CACHED_CONTEXT_S if readings.has_cached_gpus else CONTEXT_S), end)
        grants = Grants(readings.snapshot, seconds)
        spans = holdings.spans_of(readings, grants, range(seconds.start, until))
        new = spans.filter(col("until") > state.until).with_columns(col("since").clip(state.until))
        chosen = inputs.choose(new) if inputs.choose else new["job"].drop_nulls().unique().to_list()
        self._state = state.of(sorted({*state.jobs, *chosen}))
        if inputs.choose:
            readings.narrow_to(spans.filter(col("job").is_in(self._state.jobs))["node"].unique().to_list())
        self._spans = holdings.with_past(new, state.last_seen)
        self._members = JobMembers(self._state.jobs, spans, seconds)
        self._signals = JobSignals(readings, self._members, grants.jobs, state.until)
        self._follower = FleetTracker(self._state.jobs, state.decoded_trackers())
        shape = self._signals.gpu_seconds.shape
        self._activity = ledger.Activity(
            np.zeros(shape), np.zeros(shape, bool), np.zeros(shape, bool), np.full((shape[0], len(seconds)), np.nan)
        )
        self._closed_at: list[int] = []

    def run(self, keep_at: Sequence[int], provisional: bool) -> Step:
        new_programs, seconds = self._new_programs(), self._members.seconds
        kept = [self._snapshot(self._start)] if self._start in keep_at else []
        for end in range(self._start + BLOCK_S, seconds.stop + 1, BLOCK_S):
            self._judge_block(end, new_programs[:, (end - seconds.start) // BLOCK_S - 1])
            self._closed_at += [end] * (len(self._follower.closed) - len(self._closed_at))
            if end in keep_at:
                kept.append(self._snapshot(end))
        book = ledger.Ledger(self._members, self._signals, self._activity, self._follower.bookings)
        final, later = range(self._start, keep_at[-1]), range(keep_at[-1], seconds.stop)
        return Step(
            kept,
            self._results(book, final, is_last=False),
            self._results(book, later, is_last=True) if provisional else {},
        )

    def _judge_block(self, end: int, has_new_program: Mask) -> None:
        state, signals, follower = self._state, self._signals, self._follower
        block = (end - self._members.seconds.start) // BLOCK_S - 1
        is_measured = signals.gpu_seconds[:, block] > 0
        # The newest block may not have any of a job's rows yet.
        follower.end(follower.active_among(has_new_program | (~is_measured & (end <= self._until))))
        # What was normal for an earlier program no longer is.
        if (begun := np.flatnonzero(has_new_program | (is_measured & (state.history.startup_until < 0)))).size:
            # A job that is first seen long after its start is past its start-up.
            is_first = state.history.startup_until[begun] < 0
            since = np.fmin(np.where(is_first, signals.began[begun], np.nan), end - BLOCK_S)
            state.baselines.reset(begun)
            state.history.reset(begun)
            state.history.startup_until[begun] = since + self._inputs.startup_grace_s
        if not (jobs := np.flatnonzero(is_measured)).size:
            return
        seconds = {name: by_block(values)[jobs, block] for name, values in signals.seconds.items()}
        now = Signals(signals.blocks.values[..., block].take(jobs, axis=1))
        judged = judge(state.baselines, state.history, jobs, now, seconds, end)
        self._activity.computing[jobs, block] = judged.pace.computing
        self._activity.is_starting[jobs, block] = judged.is_starting
        self._activity.is_stopped[jobs, block] = judged.comparison.stopped
        by_block(self._activity.progress)[jobs, block] = np.where(judged.has_past[:, None], judged.pace.seconds, np.nan)
        if claims := list(self._pausing(follower.follow(judged, signals.gpu_seconds[jobs, block], end))):
            search = CulpritSearch(self._inputs.fleet, self._members, signals, end)
            Examiner(judged, search, end, self._inputs.findings).examine(self._pausing(claims))

    def _pausing(self, claims: Iterable[Claimed]) -> Iterator[Claimed]:
        """Stalls are handled in Python, which runs one thread at a time. So thousands of them wait for urgent work."""
        for claimed in claims:
            with self._inputs.urgent_work:
                pass
            yield claimed

    def _new_programs(self) -> Mask:
        """The blocks in which every process of a job is new on its GPU."""
        seconds = self._members.seconds
        arrivals = self._spans.filter(col("workload").is_not_null() & ~col("was_used")).unique(["gpu", "job", "since"])
        arrivals = arrivals.join(pl.DataFrame({"job": self._state.jobs}, {"job": pl.String}).with_row_index(), "job")
        counts = np.zeros(self._signals.gpu_seconds.shape)
        np.add.at(counts, (arrivals["index"].to_numpy(), (arrivals["since"].to_numpy() - seconds.start) // BLOCK_S), 1)
        return np.asarray((counts > 0) & (counts >= self._signals.blocks.gpus_in_use))

    def _snapshot(self, until: int) -> State:
        state = self._state
        last_seen = holdings.last_seen_at(until, self._spans, state.last_seen)
        trackers = {
            job: some
            for job, some in self._follower.trackers.items()
            if any(each.is_active or each.habit_s or each.checkpoint_s for each in some)
        }
        still_open = {job for job, some in trackers.items() if any(each.is_active for each in some)}
        encoded = {job: msgspec.msgpack.encode(some) for job, some in trackers.items()}
        whole = State(until, state.jobs, state.baselines, state.history, encoded, last_seen)
        return whole.only({*last_seen["job"].unique(), *still_open})

    def _results(self, book: ledger.Ledger, seconds: range, *, is_last: bool) -> Results:
        jobs, follower = self._state.jobs, self._follower
        stalls = [
            stall.row(jobs[job], ongoing=False) | {"settled": _end_of_minute(closed - 1)}
            for (job, stall), closed in zip(follower.closed, self._closed_at, strict=True)
            if closed - 1 in seconds
        ]
        if is_last:
            running = set(self._spans.filter(col("until") >= self._until - BLOCK_S)["job"])
            stalls += [
                tracker.stall.row(job, ongoing=job in running) | {"settled": _end_of_minute(seconds.stop - 1)}
                for job, trackers in follower.trackers.items()
                for tracker in trackers
                if tracker.stall
            ]
        # Polars takes lists of text seven times faster from JSON than from Python's objects.
        as_json = msgspec.json.encode(stalls, enc_hook=np.generic.item)
        results = {"stalls": pl.read_json(as_json, schema=_STALLS)}
        if seconds and jobs:
            begun = self._spans.filter(col("since").is_between(seconds.start, seconds.stop - 1), col("job").is_in(jobs))
            found = begun.filter(~col("was_held")).select("job", "node", "gpu", "origin", time="since").unique()
            dated = {"ledger": book.rows(seconds), "timeline": book.timeline(seconds), "job_gpus": found}
            results |= {table: rows.with_columns(settled=_end_of_minute(col("time"))) for table, rows in dated.items()}
            results["ledger"] = pl.concat([results["ledger"], ledger.silences(begun)], how="diagonal_relaxed")
        return {table: rows for table, rows in results.items() if len(rows)}


def _end_of_minute(second: Time) -> Time:
    return second // MINUTE * MINUTE + MINUTE
