"""One step of analysis: a saved state and some rows give the next state and results. Only the data's time counts."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import msgspec
import polars as pl
import zstandard

from stallscope_correlator.attribution.blame.inquest import Inquest
from stallscope_correlator.attribution.signals import Moment, Places, Signals
from stallscope_correlator.attribution.tracker import HORIZON_S, LONGEST_GAP_S, Tracker
from stallscope_correlator.attribution.workspace import KEY_SEPARATOR, Workspace
from stallscope_correlator.store.database import Snapshot

RULES_VERSION = 2
"""Raise it with any change that alters results or `State`. States of another version are recomputed from raw rows."""
LOOKBACK_S = HORIZON_S + LONGEST_GAP_S + 1
LONGEST_SILENCE_S = 7 * 24 * 3600
HANDOVER_S = 120
"""How far outside its grant a job's process may be seen: through an epilog, or by a scheduler's clock."""

TELEMETRY = (
    *("gpu", "gpu_counters", "gpu_holder", "cgroup", "tasks", "progress", "host", "event"),
    *("nic", "tcp", "rdma_port", "nic_flow", "disk", "mount", "mount_target", "mount_space", "job_mount"),
)
SELDOM_WRITTEN = ("gpu_info", "pci_device", "jobs", "grants", "clusters")
STEPS = (
    *("seats", "layouts", "seating", "looks", "allocations", "gpu_work"),
    *("gpu_signals", "peer_signals"),
    *("workload_signals", "node_signals", "fabric_signals", "mount_signals", "event_signals", "signals"),
)
LOOK_COLUMNS = pl.Schema({"gpu": pl.String(), "t": pl.Int64(), "node": pl.String(), "jobs": pl.List(pl.String)})
VERDICT_COLUMNS = pl.Schema(
    {"job": pl.String(), "t": pl.Int64(), "state": pl.String(), "lost": pl.Float64(), "progress": pl.Float64()}
    | {"second_cause": pl.String(), "second_lost": pl.Float64()}
)


class Look(NamedTuple):
    gpu: str
    t: int
    node: str
    jobs: list[str]


class State(msgspec.Struct):
    until: int = 0
    """Every second before this one has been read."""
    trackers: dict[str, Tracker] = {}
    last_looks: list[Look] = []

    def encode(self) -> bytes:
        return zstandard.ZstdCompressor(write_checksum=True).compress(msgspec.msgpack.encode((RULES_VERSION, self)))

    @staticmethod
    def decode(content: bytes) -> "State | None":
        """Return None for a state that is damaged, or that other rules saved."""
        try:
            version, state = msgspec.msgpack.decode(zstandard.decompress(content), type=tuple[int, msgspec.Raw])
            return msgspec.msgpack.decode(state, type=State) if version == RULES_VERSION else None
        except (zstandard.ZstdError, msgspec.DecodeError):
            return None


def _published(rows: pl.DataFrame) -> pl.DataFrame:
    """Takes apart what `attempt_key` put together."""
    attempt = pl.col("job").str.splitn(KEY_SEPARATOR, 3).struct.rename_fields(["job", "cluster", "attempt"])
    return rows.with_columns(attempt.struct.unnest(), rules_version=RULES_VERSION)


class Analysis:
    def __init__(self, startup_grace_s: int, threads: int | None = None) -> None:
        self._startup_grace_s = startup_grace_s
        self._workspace = Workspace(threads)
        self._workspace.set(longest_gap_s=LONGEST_GAP_S, longest_silence_s=LONGEST_SILENCE_S, handover_s=HANDOVER_S)
        self._db = self._workspace.db

    def next_second(self, snapshot: Snapshot, since: int) -> int | None:
        """The first second from `since` in which an agent looked at a GPU."""
        query = (
            f"SELECT epoch(min(time))::BIGINT - 1 FROM ({snapshot.select('gpu_holder', since)}) WHERE epoch(time) > ?"
        )
        [(second,)] = self._db.execute(query, [since]).fetchall()
        return None if second is None else int(second)

    def advance(self, state: State, snapshot: Snapshot, until: int, *, provisional: bool) -> dict[str, pl.DataFrame]:
        """Move `state` on to `until`, and return the rows that are now settled, by table.

        A provisional step also returns what might still change, and leaves the state unfit to be saved.
        """
        self._load(state, snapshot, until, book_until=until if provisional else until - HORIZON_S)
        for job, begins, moment in self._moments():
            if job not in state.trackers:
                state.trackers[job], begins = Tracker(), True
            if state.trackers[job].gains_a_program(moment) or begins:
                state.trackers[job].begin(moment.t, self._startup_grace_s)
            state.trackers[job].observe(moment)
        state.until = until
        state.last_looks = [Look(*look) for look in self._workspace.frame("sql/last_looks").iter_rows()]

        holding = {job for look in state.last_looks for job in look.jobs}
        seconds, stalls = [], list[dict[str, object]]()
        inquest = Inquest(self._workspace)
        for job, tracker in list(state.trackers.items()):
            moments = tracker.settle(until) + (tracker.conclude(still_running=job in holding) if provisional else [])
            seconds += [
                (job, each.t, each.state, each.lost, each.progress, each.second_cause, each.second_lost)
                for each in moments
            ]
            for stall in filter(None, [*tracker.closed, *tracker.standing.stalls, tracker.stall, tracker.second.stall]):
                stall.hear(partial(inquest.answer, job))
            stalls += [stall.row(job) for stall in tracker.closed]
            tracker.closed = []
            if job not in holding and not tracker.recent:
                del state.trackers[job]

        verdicts = pl.DataFrame(seconds, VERDICT_COLUMNS, orient="row")
        self._workspace.register("verdicts", verdicts)
        results = {
            "ledger": self._workspace.frame("sql/ledger"),
            "job_gpus": self._workspace.frame("sql/job_gpus"),
            "timeline": verdicts.rename({"t": "time"}),
            "stalls": pl.DataFrame(stalls, infer_schema_length=None),
        }
        return {table: _published(rows) for table, rows in results.items() if len(rows)}

    def _load(self, state: State, snapshot: Snapshot, until: int, book_until: int) -> None:
        workspace = self._workspace
        workspace.cover(snapshot, state.until - LOOKBACK_S, until)
        workspace.set(start=state.until, book_from=state.until - HORIZON_S, book_until=book_until)
        workspace.show(TELEMETRY)
        workspace.show(SELDOM_WRITTEN, lookback_s=HANDOVER_S)
        workspace.register("last_looks", pl.DataFrame(state.last_looks, LOOK_COLUMNS, orient="row"))
        for step in STEPS:
            workspace.run(f"sql/{step}")

    def _moments(self) -> Iterator[tuple[str, bool, Moment]]:
        numbers = ", ".join(f"coalesce({name}::DOUBLE, 'nan')" for name in Signals.__struct_fields__)
        places = ", ".join(Places.__struct_fields__)
        self._db.execute(f"SELECT job, begins, t, coalesce(gpus, 0), [{numbers}], [{places}] FROM signals ORDER BY t")
        while rows := self._db.fetchmany(10_000):
            for job, begins, second, gpus, signals, where in rows:
                yield job, begins, Moment(second, gpus, Signals(*signals), Places(*where))
