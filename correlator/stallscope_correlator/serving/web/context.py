"""What the code that loads a page is given."""

from dataclasses import dataclass

from stallscope_correlator.common.records.clusters import SIMULATED, NodeState
from stallscope_correlator.common.security.viewer import OPERATOR, Viewer
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Connection, Snapshot


@dataclass(frozen=True)
class PageContext:
    views: Connection
    snapshot: Snapshot
    settings: CorrelatorSettings
    now: int
    viewer: Viewer = OPERATOR

    @property
    def data_time(self) -> int:
        """Now, or the end of the data if that is earlier. Ranges such as "the last 7 days" count back from it."""
        return min(self.now, self.snapshot.manifest.newest or self.now)

    @property
    def is_simulated(self) -> bool:
        return bool(records.active(self.snapshot, NodeState, cluster=SIMULATED))
