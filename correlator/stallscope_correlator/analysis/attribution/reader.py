"""From rows to signals. A read that follows on from the last one looks only at the new seconds."""

from collections.abc import Iterator

import polars as pl

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.attribution.signals import Moment, Places, Signals
from stallscope_correlator.analysis.attribution.state import Look, State
from stallscope_correlator.analysis.attribution.tracker import HORIZON_S, LONGEST_GAP_S
from stallscope_correlator.analysis.attribution.workspace import Workspace
from stallscope_correlator.store.database import Snapshot

LOOKBACK_S = HORIZON_S + LONGEST_GAP_S + 1
LONGEST_SILENCE_S = 7 * 24 * 3600
HANDOVER_S = 120
"""How far outside its grant a job's process may be seen: through an epilog, or by a scheduler's clock."""
REWIND_S = 30
"""How far back a read can be taken without starting afresh."""

# Each table, and for how long one of its rows can stand.
LOOKED_AT = {"gpu": 0, "gpu_holder": 0} | dict.fromkeys(
    ("gpu_info", "pci_device", "jobs", "grants", "clusters"), HANDOVER_S
)
MEASURED = {"gpu_counters": 35, "event": 30, "job_mount": 15, "mount_space": 6} | dict.fromkeys(
    ("cgroup", "tasks", "progress", "host", "nic", "tcp", "rdma_port", "nic_flow", "disk", "mount", "mount_target"), 0
)
SEATING = "seen", "seats", "layouts", "seating", "looks"
KEPT = "arrivals", "gpu_work", "job_nodes", "job_workloads"
"""These stay from one read to the next, for the ledger, for blame, and for signals that look back."""
SIGNALS = (
    *("job_seconds", "gpu_signals", "peer_signals", "workload_signals", "node_signals"),
    *("fabric_signals", "mount_signals", "event_signals", "signals"),
)
LOOKS = pl.Schema(zip(Look._fields, (pl.String, pl.Int64, pl.String, pl.String, pl.Boolean), strict=True))
JOB_SEPARATOR = "\x1e"
"""Polars takes a text from Python far faster than a list."""


class Reader:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._state: State | None = None
        """The state that the kept tables belong to."""
        self._kept = range(0)
        workspace.set(longest_gap_s=LONGEST_GAP_S, longest_silence_s=LONGEST_SILENCE_S, handover_s=HANDOVER_S)

    def rewind(self, state: State) -> None:
        """The next read is of this earlier copy of the state."""
        self._state = state

    def read(self, state: State, snapshot: Snapshot, until: int) -> Iterator[tuple[str, bool, Moment]]:
        """Move the state's time and looks on. Each moment comes with its job, and whether that job begins with it."""
        workspace, needed_from = self._workspace, state.settled - LOOKBACK_S
        follows = state is self._state and self._kept.start <= needed_from and state.until <= self._kept.stop
        workspace.cover(snapshot, state.until, until)
        if follows and state.until == until == self._kept.stop:
            return iter(())
        self._state = None
        read_from = state.until if follows else needed_from
        self._seat(state, read_from)
        if follows:
            self._prune(needed_from, read_from)
        for table in KEPT:
            (workspace.extend if follows else workspace.create)(table, f"sql/kept/{table}")
        self._kept = range(self._kept.start if follows else needed_from, until)
        for table, stands_s in MEASURED.items():
            workspace.show([table], stands_s)
        for step in SIGNALS:
            workspace.run(f"sql/{step}")
        state.last_looks = list(map(Look._make, workspace.frame("sql/last_looks").iter_rows()))
        state.until, state.unsettled_s, self._state = until, until - state.settled, state
        return self._moments()

    def _seat(self, state: State, read_from: int) -> None:
        workspace = self._workspace
        workspace.set(read_from=read_from)
        for table, stands_s in LOOKED_AT.items():
            workspace.show([table], state.until - read_from + stands_s)
        looks = [(gpu, t, node, JOB_SEPARATOR.join(jobs), used) for gpu, t, node, jobs, used in state.last_looks]
        frame = pl.DataFrame(looks, LOOKS, orient="row")
        workspace.register("last_looks", frame.with_columns(pl.col("jobs").str.split(JOB_SEPARATOR)))
        for step in SEATING:
            workspace.run(f"sql/{step}")

    def _prune(self, since: int, until: int) -> None:
        """Only a copy frees memory. It waits until no rewind can reach into the minute before."""
        past_rewinds = until - since >= LOOKBACK_S + REWIND_S or since - self._kept.start > MINUTE
        if since > self._kept.start and past_rewinds:
            self._kept = range(since, until)
            for table in KEPT:
                self._workspace.db.execute(
                    f"CREATE OR REPLACE TEMP TABLE {table} AS FROM {table} WHERE t >= {since} AND t < {until}"
                )
        for table in KEPT if until < self._kept.stop else ():
            self._workspace.db.execute(f"DELETE FROM {table} WHERE t >= {until}")

    def _moments(self) -> Iterator[tuple[str, bool, Moment]]:
        numbers = ", ".join(f"coalesce({name}::DOUBLE, 'nan')" for name in Signals.__struct_fields__)
        places = ", ".join(Places.__struct_fields__)
        found = self._workspace.db.execute(
            f"SELECT job, begins, t, coalesce(gpus, 0), [{numbers}], [{places}] FROM signals ORDER BY t"
        )
        while rows := found.fetchmany(10_000):
            for job, begins, second, gpus, signals, where in rows:
                yield job, begins, Moment(second, gpus, Signals(*signals), Places(*where))
