"""One step of analysis: a saved state and some rows give the next state and results. Only the data's time counts."""

from functools import partial

import polars as pl

from stallscope_correlator.analysis.attribution.blame.inquest import Inquest
from stallscope_correlator.analysis.attribution.reader import Reader
from stallscope_correlator.analysis.attribution.state import RULES_VERSION, State
from stallscope_correlator.analysis.attribution.tracker import HORIZON_S, Tracker
from stallscope_correlator.analysis.attribution.workspace import KEY_SEPARATOR, Workspace
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER

Results = dict[str, pl.DataFrame]

NEARBY_S = 120
VERDICT_COLUMNS = pl.Schema(
    {"job": pl.String(), "t": pl.Int64(), "state": pl.String(), "lost": pl.Float64(), "progress": pl.Float64()}
    | {"second_cause": pl.String(), "second_lost": pl.Float64()}
)


class Analysis:
    def __init__(self, startup_grace_s: int, threads: int | None = 1) -> None:
        self._startup_grace_s = startup_grace_s
        self._workspace = Workspace(threads)
        self._reader = Reader(self._workspace)

    def next_second(self, snapshot: Snapshot, since: int) -> int | None:
        """The first second from `since` in which an agent looked at a GPU."""
        for until in since + NEARBY_S, FOREVER:
            self._workspace.cover(snapshot, since, until)
            self._workspace.show(["gpu_holder"])
            [(second,)] = self._workspace.db.execute("SELECT min(t) FROM gpu_holder").fetchall()
            if second is not None:
                return int(second)
        return None

    def advance(self, state: State, snapshot: Snapshot, until: int, *, provisional: bool) -> Results:
        """Move `state` on to `until`, and return the rows that are now settled, by table.

        A provisional step also returns what might still change. It settles nothing, so a later step returns it again.
        """
        for job, begins, moment in self._reader.read(state, snapshot, until):
            if job not in state.trackers:
                state.trackers[job], begins = Tracker(), True
            if state.trackers[job].gains_a_program(moment) or begins:
                state.trackers[job].begin(moment.t, self._startup_grace_s)
            state.trackers[job].observe(moment)
        inquest = Inquest(self._workspace)
        _hear(inquest, state)
        return self._settle(state.fork() if provisional else state, inquest, provisional=provisional)

    def rewind(self, state: State) -> None:
        """The next step takes this copy of a recent state, and can reuse what was read before its time."""
        self._reader.rewind(state)

    def _settle(self, state: State, inquest: Inquest, *, provisional: bool) -> Results:
        holding = {job for look in state.last_looks for job in look.jobs}
        seconds = [
            (job, each.t, each.state, each.lost, each.progress, each.second_cause, each.second_lost)
            for job, tracker in state.trackers.items()
            for each in tracker.settle(state.until)
            + (tracker.conclude(still_running=job in holding) if provisional else [])
        ]
        _hear(inquest, state)
        stalls = []
        for job, tracker in list(state.trackers.items()):
            stalls += [stall.row(job) for stall in tracker.closed]
            tracker.closed = []
            if job not in holding and not tracker.recent:
                del state.trackers[job]

        workspace, verdicts = self._workspace, pl.DataFrame(seconds, VERDICT_COLUMNS, orient="row")
        workspace.register("verdicts", verdicts)
        book_until = state.until if provisional else state.until - HORIZON_S
        workspace.set(settled=state.settled, book_from=state.settled - HORIZON_S, book_until=book_until)
        state.unsettled_s = 0
        results = {
            "ledger": workspace.frame("sql/ledger"),
            "job_gpus": workspace.frame("sql/job_gpus"),
            "timeline": verdicts.rename({"t": "time"}),
            "stalls": pl.DataFrame(stalls, infer_schema_length=None),
        }
        return {table: _published(rows) for table, rows in results.items() if len(rows)}


def _hear(inquest: Inquest, state: State) -> None:
    for job, tracker in state.trackers.items():
        for stall in tracker.stalls():
            stall.hear(partial(inquest.answer, job))


def _published(rows: pl.DataFrame) -> pl.DataFrame:
    """Takes apart what `attempt_key` put together."""
    attempt = pl.col("job").str.splitn(KEY_SEPARATOR, 3).struct.rename_fields(["job", "cluster", "attempt"])
    return rows.with_columns(attempt.struct.unnest(), rules_version=RULES_VERSION)
